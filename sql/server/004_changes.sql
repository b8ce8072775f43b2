-- What replicas exchange. The server orders changes and checks who may make them; it merges nothing.

-- Derived from the item's latest version, to check the next one against.
CREATE TABLE team.items (
  workspace_id uuid REFERENCES team.workspaces ON DELETE CASCADE,
  id text COLLATE "C",
  head text NOT NULL,
  kind text NOT NULL,
  title text NOT NULL,
  is_strict boolean NOT NULL,
  supersedes text COLLATE "C",
  places bigint[] NOT NULL,
  deleted_at timestamptz,
  is_purged boolean NOT NULL DEFAULT false,
  PRIMARY KEY (workspace_id, id)
);
CREATE INDEX ON team.items (deleted_at) WHERE deleted_at IS NOT NULL AND NOT is_purged;
CREATE INDEX ON team.items (workspace_id, supersedes) WHERE supersedes IS NOT NULL;

-- A version is hidden by its own places and by those of its item as it now is. One that `is_side`
-- was made beside another's edit, and is only history. A purged item keeps one row, without content.
CREATE TABLE team.versions (
  workspace_id uuid REFERENCES team.workspaces ON DELETE CASCADE,
  position bigint,
  at timestamptz NOT NULL,
  is_side boolean NOT NULL,
  item_id text COLLATE "C" NOT NULL,
  id text COLLATE "C" NOT NULL,
  parent text,
  change text NOT NULL CHECK (change IN ('created', 'edited', 'deleted', 'restored', 'confirmed')),
  author text NOT NULL,
  places bigint[] NOT NULL,
  item_places bigint[] NOT NULL,
  content text,
  PRIMARY KEY (workspace_id, position),
  UNIQUE (workspace_id, item_id, id)
);

CREATE TABLE team.suggestions (
  workspace_id uuid REFERENCES team.workspaces ON DELETE CASCADE,
  id text COLLATE "C",
  position bigint NOT NULL,
  state text NOT NULL CHECK (state IN ('open', 'accepted', 'dismissed')),
  at timestamptz NOT NULL,
  item_id text COLLATE "C",
  sender text NOT NULL,
  places bigint[] NOT NULL,
  item_places bigint[] NOT NULL,
  proposal text,
  PRIMARY KEY (workspace_id, id),
  UNIQUE (workspace_id, position)
);
CREATE INDEX ON team.suggestions (workspace_id, item_id);
CREATE INDEX ON team.suggestions (workspace_id, at, id) WHERE state = 'open';

-- One row for each item that an agent was sent, and for each of its notes.
CREATE TABLE team.activity (
  org_id uuid NOT NULL,
  workspace_id uuid,
  user_id uuid REFERENCES team.users ON DELETE CASCADE,
  id text COLLATE "C",
  at timestamptz NOT NULL,
  client text NOT NULL,
  session text NOT NULL,
  moment text NOT NULL,
  item text COLLATE "C",
  form text,
  path text COLLATE "C",
  note text,
  PRIMARY KEY (user_id, workspace_id, id),
  FOREIGN KEY (org_id, workspace_id) REFERENCES team.workspaces (org_id, id) ON DELETE CASCADE
);
-- One for each filter of the trail.
CREATE INDEX ON team.activity (workspace_id, at, id);
CREATE INDEX ON team.activity (workspace_id, user_id, at, id);
CREATE INDEX ON team.activity (workspace_id, moment, at, id);
CREATE INDEX ON team.activity (workspace_id, client, at, id);
CREATE INDEX ON team.activity (workspace_id, item, at, id);
CREATE INDEX ON team.activity (workspace_id, path);

CREATE POLICY members ON team.items FOR SELECT TO pathrule_app
USING (workspace_id = ANY ((SELECT auth.workspaces())::uuid[]) AND NOT places && (SELECT auth.hidden()));
CREATE POLICY members ON team.versions FOR SELECT TO pathrule_app
USING (workspace_id = ANY ((SELECT auth.workspaces())::uuid[])
  AND ((SELECT auth.hidden() = '{}') OR NOT (places || item_places) && (SELECT auth.hidden())));
CREATE POLICY members ON team.suggestions FOR SELECT TO pathrule_app
USING (workspace_id = ANY ((SELECT auth.workspaces())::uuid[]) AND NOT (places || item_places) && (SELECT auth.hidden()));
CREATE POLICY admins_and_own ON team.activity FOR SELECT TO pathrule_app
USING (workspace_id = ANY ((SELECT auth.workspaces())::uuid[])
  AND (org_id = ANY ((SELECT auth.orgs('admin'))::uuid[]) OR user_id = (SELECT auth.uid())));
GRANT SELECT ON team.items, team.versions, team.suggestions, team.activity TO pathrule_app;

-- Content is kept as text, since jsonb cannot hold a NUL.
CREATE FUNCTION auth.parsed(content text) RETURNS jsonb IMMUTABLE
RETURN replace(content, '\u0000', '\u0001')::jsonb;

-- Locks the workspace, and gives the places that the caller cannot change.
CREATE FUNCTION auth.begin_push(workspace uuid, known_generation uuid,
  OUT head bigint, OUT org uuid, OUT review text, OUT sender text, OUT closed bigint[], OUT is_agent boolean)
LANGUAGE plpgsql AS $$
BEGIN
  IF known_generation IS DISTINCT FROM auth.generation() AND auth.uid() IS NOT NULL THEN
    PERFORM auth.refuse('restored', 'the server was restored from a backup; read the feed again');
  END IF;
  SELECT w.head, w.org_id, w.review INTO head, org, review FROM team.workspaces w
  WHERE id = workspace AND id = ANY (auth.workspaces()) AND auth.uid() IS NOT NULL FOR NO KEY UPDATE;
  closed := CASE WHEN auth.role_at(workspace, 'viewer', '{pathrule:write}') = 'viewer' THEN ARRAY[auth.place(workspace, '')]
    ELSE ARRAY(SELECT unnest(places) FROM auth.overrides() WHERE workspace_id = workspace) END;
  sender := (SELECT email FROM team.users WHERE id = auth.uid());
  is_agent := (SELECT kind = 'client' FROM auth.caller());
END $$;

CREATE FUNCTION auth.move_item(workspace uuid, item text, before bigint[], after bigint[]) RETURNS void LANGUAGE sql AS $$
  UPDATE team.versions SET item_places = after WHERE workspace_id = workspace AND item_id = item;
  UPDATE team.suggestions SET item_places = after WHERE workspace_id = workspace AND item_id = item;
  UPDATE team.overrides o SET moves = gen_random_uuid() FROM team.workspaces w
  WHERE w.id = workspace AND (o.org_id, o.workspace_id) = (w.org_id, w.id) AND (places && before) <> (places && after);
$$;

CREATE FUNCTION auth.supersedes_itself(workspace uuid, item text, target text) RETURNS boolean STABLE LANGUAGE sql AS $$
  WITH RECURSIVE chain (id) AS (
    SELECT target COLLATE "C" UNION SELECT i.supersedes FROM chain JOIN team.items i ON (i.workspace_id, i.id) = (workspace, chain.id))
  SELECT EXISTS (SELECT FROM chain WHERE id = item)
$$;

-- Gives an outcome for each version. One that is already stored counts as stored, so a retry is safe.
-- The plans are generic and avoid scans, since they may be made while the tables are nearly empty.
CREATE FUNCTION team.push_versions(workspace uuid, known_generation uuid, versions json)
RETURNS TABLE (outcome text, stored_at bigint)
SECURITY DEFINER SET enable_seqscan = off SET plan_cache_mode = force_generic_plan LANGUAGE plpgsql AS $$
DECLARE
  push record := auth.begin_push(workspace, known_generation);
  latest bigint := push.head;
  new record;
  content jsonb;
  own_places bigint[];
  item team.items;
  touched record;
  has_suggestions boolean := EXISTS (SELECT FROM team.suggestions WHERE workspace_id = workspace);
  room bigint;
  added bigint := 0;
  growth int;
  held text[] := '{}';
  passing text[];
BEGIN
  IF (auth.plan_of(push.org)).items IS NOT NULL THEN
    -- Pushes to the organisation's other workspaces take from the same room.
    PERFORM pg_advisory_xact_lock(hashtext('pathrule items'), hashtext(push.org::text));
    room := auth.room_for_items(push.org);
    -- An item that this push also deletes needs no room.
    passing := ARRAY(SELECT v ->> 'item' FROM json_array_elements(versions) WITH ORDINALITY e (v, number)
      WHERE NOT (v ->> 'is_side')::boolean GROUP BY 1 HAVING (array_agg(v ->> 'change' ORDER BY number DESC))[1] = 'deleted');
  END IF;
  FOR new IN SELECT * FROM json_to_recordset(versions)
    AS (item text, id text, parent text, change text, author text, at timestamptz, is_side boolean, by_agent boolean, content text)
  LOOP
    content := auth.parsed(new.content);
    own_places := auth.places_of(workspace, content);
    stored_at := NULL;
    SELECT * INTO item FROM team.items WHERE workspace_id = workspace AND id = new.item;
    IF FOUND THEN
      SELECT position INTO stored_at FROM team.versions WHERE (workspace_id, item_id, id) = (workspace, new.item, new.id);
    END IF;
    -- Superseding an item takes it out of routing, so it counts as changing it.
    SELECT NULL::boolean AS is_closed, NULL::boolean AS has_rule, NULL::boolean AS is_strict INTO touched;
    IF content ? 'supersedes' OR item.supersedes IS NOT NULL THEN
      SELECT bool_or(places && push.closed) AS is_closed, bool_or(kind = 'rule') AS has_rule,
        bool_or(is_strict AND id IS DISTINCT FROM item.supersedes) AS is_strict INTO touched
      FROM team.items WHERE workspace_id = workspace AND id IN (content ->> 'supersedes', item.supersedes);
    END IF;
    growth := (new.change <> 'deleted')::int - (item.id IS NOT NULL AND item.deleted_at IS NULL)::int;
    outcome := CASE
      WHEN own_places IS NULL OR content ? 'personal' THEN 'invalid'
      WHEN own_places && push.closed OR item.places && push.closed OR touched.is_closed THEN 'forbidden'
      WHEN stored_at IS NOT NULL THEN 'stored'
      WHEN new.item = ANY (held) THEN 'full'
      WHEN new.is_side THEN CASE item.is_purged WHEN false THEN 'stored' WHEN true THEN 'forbidden' ELSE 'stale' END
      WHEN NOT item.is_purged AND new.parent IS DISTINCT FROM item.head THEN 'stale'
      WHEN (new.by_agent OR push.is_agent) AND (item.is_strict OR touched.is_strict OR push.review = 'all' OR push.review = 'rules'
        AND (content ->> 'kind' = 'rule' OR item.kind = 'rule' OR touched.has_rule)) THEN 'review'
      WHEN content ? 'supersedes' AND auth.supersedes_itself(workspace, new.item, content ->> 'supersedes') THEN 'circle'
      WHEN growth > 0 AND added >= room AND new.item <> ALL (passing) THEN 'full'
      ELSE 'stored' END;
    IF outcome = 'full' THEN held := array_append(held, new.item); END IF;
    IF outcome <> 'stored' THEN
      stored_at := NULL;
    ELSIF stored_at IS NULL THEN
      IF NOT new.is_side THEN
        IF item.places <> own_places OR item.id IS NULL AND has_suggestions THEN
          PERFORM auth.move_item(workspace, new.item, item.places, own_places);
        END IF;
        item.places := own_places;
        added := added + growth;
        INSERT INTO team.items VALUES (workspace, new.item, new.id, content ->> 'kind', content ->> 'title',
          content @> '{"enforcement":"strict"}' AND new.change <> 'deleted', content ->> 'supersedes', own_places,
          CASE WHEN new.change = 'deleted' THEN now() END)
        ON CONFLICT (workspace_id, id) DO UPDATE SET (head, kind, title, is_strict, supersedes, places, deleted_at, is_purged) =
          (excluded.head, excluded.kind, excluded.title, excluded.is_strict, excluded.supersedes, excluded.places, excluded.deleted_at, false);
      END IF;
      latest := latest + 1;
      stored_at := latest;
      -- The 30 days of a delete start here, whatever the sender's clock says.
      INSERT INTO team.versions VALUES (workspace, latest, CASE WHEN new.change = 'deleted' THEN now() ELSE least(new.at, now()) END,
        new.is_side, new.item, new.id, new.parent, new.change, format('%s <%s>', new.author, push.sender),
        own_places, item.places, new.content);
    END IF;
    RETURN NEXT;
  END LOOP;
  -- A version that was refused can leave an item that was only to pass through.
  IF added > greatest(room, 0) AND room IS NOT NULL THEN
    PERFORM auth.refuse('over_limit', 'the organisation''s plan allows no more items');
  END IF;
  UPDATE team.workspaces SET head = latest, items = items + added WHERE id = workspace AND head < latest;
END $$;

-- The first decision stands. An accepted suggestion opens again only if it is made again later.
-- A connected client decides nothing, but can withdraw what its user sent.
CREATE FUNCTION team.push_suggestions(workspace uuid, known_generation uuid, suggestions json) RETURNS SETOF text
SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  push record := auth.begin_push(workspace, known_generation);
  latest bigint := push.head;
  new record;
  target text;
  own_places bigint[];
  target_places bigint[];
  old team.suggestions;
BEGIN
  FOR new IN SELECT * FROM json_to_recordset(suggestions) AS (id text, state text, at timestamptz, proposal text) LOOP
    target := auth.parsed(new.proposal) -> 'target' ->> 0;
    own_places := auth.places_of(workspace, auth.parsed(new.proposal) -> 'content');
    target_places := coalesce((SELECT places FROM team.items WHERE workspace_id = workspace AND id = target), '{}');
    SELECT * INTO old FROM team.suggestions WHERE workspace_id = workspace AND id = new.id;
    IF own_places IS NULL OR (own_places || target_places || old.places || old.item_places) && push.closed
      OR push.is_agent AND (new.state = 'accepted' OR new.state = 'dismissed' AND old.sender IS DISTINCT FROM push.sender)
    THEN
      RETURN NEXT 'forbidden';
      CONTINUE;
    END IF;
    latest := latest + 1;
    IF old.id IS NULL OR old.proposal IS NULL AND old.state = 'accepted' THEN
      DELETE FROM team.suggestions WHERE workspace_id = workspace AND id = new.id;
      INSERT INTO team.suggestions VALUES (workspace, new.id, latest, new.state, least(new.at, now()), target, push.sender,
        own_places, target_places, new.proposal);
    ELSIF old.state = 'open' AND new.state <> 'open' OR (old.state, new.state) = ('dismissed', 'accepted')
      OR (old.state, new.state) = ('accepted', 'open') AND new.at > old.at
    THEN
      UPDATE team.suggestions SET position = latest, state = new.state, at = now() WHERE workspace_id = workspace AND id = new.id;
    ELSE
      -- Moved up the feed, so that the sender learns what stands.
      UPDATE team.suggestions SET position = latest WHERE workspace_id = workspace AND id = new.id;
    END IF;
    RETURN NEXT 'stored';
  END LOOP;
  UPDATE team.workspaces SET head = latest WHERE id = workspace AND head < latest;
END $$;

-- What a connected client was sent is recorded whatever its scopes. Only a note of its own needs one.
CREATE FUNCTION team.push_activity(workspace uuid, entries json) RETURNS void SECURITY DEFINER LANGUAGE sql AS $$
  SELECT auth.role_at(workspace, 'viewer', '{pathrule:read,pathrule:write,pathrule:activity}');
  SELECT auth.person('{pathrule:activity}') WHERE EXISTS (SELECT FROM json_array_elements(entries) e WHERE e ->> 'note' IS NOT NULL);
  INSERT INTO team.activity
  SELECT w.org_id, w.id, (SELECT auth.uid()), e.id, least(e.at, now()), client, session, moment, item, form, path, note
  FROM team.workspaces w, json_to_recordset(entries)
    AS e (id text, at timestamptz, client text, session text, moment text, item text, form text, path text, note text)
  WHERE w.id = workspace AND e.at > now() - interval '90 days' ON CONFLICT DO NOTHING;
$$;

-- Needs no token: it removes only what has run out. Each call does a part, and says whether to call again.
CREATE FUNCTION auth.tidy() RETURNS boolean SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN
  IF NOT pg_try_advisory_xact_lock(hashtext('pathrule tidy')) THEN RETURN false; END IF;
  WITH purged AS (
    UPDATE team.items SET is_purged = true, title = '' WHERE deleted_at < now() - interval '30 days' AND (workspace_id, id) IN (
      SELECT workspace_id, id FROM team.items WHERE deleted_at < now() - interval '30 days' AND NOT is_purged LIMIT 2000)
    RETURNING workspace_id, id, head, supersedes
  ), history AS (
    DELETE FROM team.versions v USING purged p WHERE (v.workspace_id, v.item_id) = (p.workspace_id, p.id) AND v.id <> p.head)
  -- A chain of superseding goes on through a deleted item, so that link stays.
  UPDATE team.versions v SET content = CASE WHEN p.supersedes IS NOT NULL THEN
    json_build_object('kind', 'memory', 'title', 'Purged', 'body', 'Purged', 'paths', '[]'::json, 'supersedes', p.supersedes)::text END
  FROM purged p WHERE (v.workspace_id, v.item_id, v.id) = (p.workspace_id, p.id, p.head);
  IF FOUND THEN RETURN true; END IF;
  DELETE FROM team.activity WHERE ctid = ANY (ARRAY(
    SELECT old.ctid FROM team.workspaces w,
      LATERAL (SELECT ctid FROM team.activity WHERE workspace_id = w.id AND at < now() - interval '90 days' LIMIT 20000) old LIMIT 20000));
  IF FOUND THEN RETURN true; END IF;
  UPDATE team.suggestions SET proposal = NULL WHERE state <> 'open' AND at < now() - interval '30 days' AND proposal IS NOT NULL;
  DELETE FROM team.invitations WHERE expires_at < now();
  DELETE FROM auth.sessions WHERE expires_at < now();
  DELETE FROM auth.tokens WHERE expires_at < now();
  DELETE FROM auth.grants WHERE expires_at < now();
  DELETE FROM auth.foundings WHERE expires_at < now();
  DELETE FROM auth.resets WHERE expires_at < now();
  DELETE FROM auth.challenges WHERE expires_at < now();
  DELETE FROM auth.enrolments WHERE expires_at < now();
  DELETE FROM auth.authorizations WHERE expires_at < now() - interval '1 hour';
  DELETE FROM auth.clients WHERE expires_at < now() AND id NOT IN (SELECT client_id FROM auth.sessions WHERE kind = 'client');
  DELETE FROM team.usage_by_day WHERE day < current_date - 91;
  WITH old AS (DELETE FROM team.incidents WHERE greatest(last_at, watched_since) < now() - interval '90 days' RETURNING workspace_id)
  UPDATE team.signal_consents SET stamp = gen_random_uuid() WHERE workspace_id IN (SELECT workspace_id FROM old);
  DELETE FROM team.releases r WHERE last_at < now() - interval '90 days'
    AND NOT EXISTS (SELECT FROM team.incidents WHERE workspace_id = r.workspace_id AND r.name IN (fixed_in, last_release));
  DELETE FROM auth.device_codes WHERE expires_at < now() - interval '1 hour';
  DELETE FROM auth.attempts WHERE expires_at < now();
  RETURN false;
END $$;

GRANT EXECUTE ON FUNCTION auth.tidy, team.push_versions, team.push_suggestions, team.push_activity TO pathrule_app;
