-- Sums of the activity trail. Triggers keep them in step with it, so no page has to count it.

CREATE TABLE team.usage_by_day (
  org_id uuid NOT NULL,
  workspace_id uuid,
  day date,
  deliveries bigint NOT NULL,
  denials bigint NOT NULL,
  PRIMARY KEY (workspace_id, day),
  FOREIGN KEY (org_id, workspace_id) REFERENCES team.workspaces (org_id, id) ON DELETE CASCADE
);

-- Every item has a row, so that the unused ones are in the index too. It is apart from `team.items`, so
-- that the trail and the feed never wait for each other.
CREATE TABLE team.usage_by_item (
  workspace_id uuid REFERENCES team.workspaces ON DELETE CASCADE,
  item text COLLATE "C",
  deliveries bigint NOT NULL DEFAULT 0,
  denials bigint NOT NULL DEFAULT 0,
  PRIMARY KEY (workspace_id, item)
);
CREATE INDEX ON team.usage_by_item (workspace_id, deliveries);
CREATE INDEX ON team.usage_by_item (workspace_id, denials) WHERE denials > 0;

CREATE POLICY admins ON team.usage_by_day FOR SELECT TO pathrule_app USING (org_id = ANY ((SELECT auth.orgs('admin'))::uuid[]));
CREATE POLICY admins ON team.usage_by_item FOR SELECT TO pathrule_app
USING (workspace_id = ANY (ARRAY(SELECT id FROM team.workspaces WHERE org_id = ANY ((SELECT auth.orgs('admin'))::uuid[]))));
GRANT SELECT ON team.usage_by_day, team.usage_by_item TO pathrule_app;

CREATE FUNCTION auth.add_usage_row() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO team.usage_by_item VALUES (NEW.workspace_id, NEW.id);
  RETURN NULL;
END $$;
CREATE TRIGGER usage AFTER INSERT ON team.items FOR EACH ROW EXECUTE FUNCTION auth.add_usage_row();

-- An item that was only named was not delivered.
CREATE FUNCTION auth.is_delivery(moment text, form text) RETURNS boolean IMMUTABLE
RETURN moment <> 'denied' AND form <> 'title';

-- The plans look each row up, since they may be made while the tables are nearly empty.
CREATE FUNCTION auth.count_activity() RETURNS trigger
SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET TimeZone = 'UTC' LANGUAGE plpgsql AS $$
DECLARE
  sign int := CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END;
BEGIN
  -- Two senders would otherwise lock the same sums in different orders.
  PERFORM pg_advisory_xact_lock(hashtext('pathrule usage'), bucket)
  FROM (SELECT DISTINCT hashtext(workspace_id::text) & 255 AS bucket FROM changed ORDER BY 1) buckets;
  WITH counts AS MATERIALIZED (
    SELECT workspace_id, at::date AS day, item, sign * count(*) FILTER (WHERE auth.is_delivery(moment, form)) AS deliveries,
      sign * count(*) FILTER (WHERE moment = 'denied') AS denials
    FROM changed WHERE item IS NOT NULL GROUP BY 1, 2, 3
  ), days AS (
    INSERT INTO team.usage_by_day AS u
    SELECT w.org_id, w.id, day, sum(deliveries), sum(denials) FROM counts JOIN team.workspaces w ON w.id = workspace_id GROUP BY 1, 2, 3
    ON CONFLICT (workspace_id, day) DO UPDATE SET deliveries = u.deliveries + excluded.deliveries, denials = u.denials + excluded.denials)
  UPDATE team.usage_by_item u SET deliveries = greatest(u.deliveries + c.deliveries, 0), denials = greatest(u.denials + c.denials, 0)
  FROM (SELECT workspace_id, item, sum(deliveries) AS deliveries, sum(denials) AS denials FROM counts GROUP BY 1, 2) c
  WHERE (u.workspace_id, u.item) = (c.workspace_id, c.item);
  RETURN NULL;
END $$;
CREATE TRIGGER added AFTER INSERT ON team.activity REFERENCING NEW TABLE AS changed EXECUTE FUNCTION auth.count_activity();
CREATE TRIGGER removed AFTER DELETE ON team.activity REFERENCING OLD TABLE AS changed EXECUTE FUNCTION auth.count_activity();

-- A member cannot read the others' activity, and learns here only that there was none.
CREATE FUNCTION team.unused(workspace uuid, days int) RETURNS text[] SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  since timestamptz := now() - greatest(days, 60) * interval '1 day';
  hidden bigint[] := auth.hidden();
BEGIN
  PERFORM auth.role_at(workspace, 'viewer');
  IF (SELECT min(at) < since AND max(at) > since FROM team.activity WHERE workspace_id = workspace) IS NOT TRUE THEN RETURN '{}'; END IF;
  RETURN ARRAY(SELECT id FROM team.items i WHERE workspace_id = workspace AND deleted_at IS NULL AND NOT places && hidden
    AND NOT EXISTS (SELECT FROM team.activity a WHERE (a.workspace_id, a.item) = (workspace, i.id) AND at > since AND form <> 'title')
    LIMIT 10000);
END $$;
GRANT EXECUTE ON FUNCTION team.unused TO pathrule_app;

-- Each call to the server's model costs its operator money.
CREATE FUNCTION team.begin_assist(workspace uuid) RETURNS void SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN
  PERFORM auth.role_at(workspace, 'member');
  IF NOT auth.attempt('model calls of ' || auth.uid(), 30) THEN
    PERFORM auth.refuse('rate_limited', 'too many calls to the model; wait 15 minutes');
  END IF;
END $$;
GRANT EXECUTE ON FUNCTION team.begin_assist TO pathrule_app;
