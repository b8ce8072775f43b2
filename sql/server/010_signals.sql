-- Signals: what an app reports, grouped into incidents. No single report is kept.

-- `used` counts the reports of `day`. `deaf_at` is the last time that some may have been missed, before
-- which silence shows nothing. `stamp` changes when replicas should read the incidents again.
CREATE TABLE team.signal_consents (
  workspace_id uuid PRIMARY KEY REFERENCES team.workspaces ON DELETE CASCADE,
  is_on boolean NOT NULL,
  decided_by text NOT NULL,
  decided_at timestamptz NOT NULL DEFAULT now(),
  quota int NOT NULL CHECK (quota BETWEEN 1 AND 1000000),
  day date NOT NULL DEFAULT current_date,
  used int NOT NULL DEFAULT 0,
  deaf_at timestamptz NOT NULL DEFAULT now(),
  stamp uuid NOT NULL DEFAULT gen_random_uuid()
);

-- A key is no session, so no policy lets it read anything.
CREATE TABLE auth.ingest_keys (
  id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  hash bytea NOT NULL UNIQUE,
  workspace_id uuid NOT NULL REFERENCES team.signal_consents ON DELETE CASCADE,
  made_by text NOT NULL,
  made_at timestamptz NOT NULL DEFAULT now()
);

-- Releases are in the order in which they first reported.
CREATE TABLE team.releases (
  workspace_id uuid REFERENCES team.signal_consents ON DELETE CASCADE,
  name text,
  first_at timestamptz NOT NULL,
  last_at timestamptz NOT NULL,
  PRIMARY KEY (workspace_id, name)
);

-- One that is `observing` reads as quiet or verified once the evidence is there; see incidents.sql.
CREATE TABLE team.incidents (
  workspace_id uuid REFERENCES team.signal_consents ON DELETE CASCADE,
  id text COLLATE "C",
  kind text NOT NULL,
  name text NOT NULL,
  message text NOT NULL,
  path text COLLATE "C" NOT NULL,
  places bigint[] NOT NULL,
  count bigint NOT NULL,
  first_at timestamptz NOT NULL,
  last_at timestamptz NOT NULL,
  last_release text,
  state text NOT NULL DEFAULT 'open' CHECK (state IN ('open', 'observing', 'recurred', 'ignored')),
  fixed_in text,
  watched_since timestamptz,
  watch interval,
  successes bigint NOT NULL DEFAULT 0,
  PRIMARY KEY (workspace_id, id)
);
CREATE INDEX ON team.incidents (workspace_id, path, name);

CREATE POLICY members ON team.signal_consents FOR SELECT TO pathrule_app USING (workspace_id = ANY ((SELECT auth.workspaces())::uuid[]));
CREATE POLICY members ON team.releases FOR SELECT TO pathrule_app USING (workspace_id = ANY ((SELECT auth.workspaces())::uuid[]));
CREATE POLICY members ON team.incidents FOR SELECT TO pathrule_app
USING (workspace_id = ANY ((SELECT auth.workspaces())::uuid[]) AND NOT places && (SELECT auth.hidden()));
GRANT SELECT ON team.signal_consents, team.releases, team.incidents TO pathrule_app;

CREATE FUNCTION auth.announce_incidents(workspace uuid) RETURNS void LANGUAGE sql AS $$
  UPDATE team.signal_consents SET stamp = gen_random_uuid() WHERE workspace_id = workspace;
  SELECT auth.wake(workspace);
$$;

-- Gives the new key's id. Without `new_quota`, the quota stays.
CREATE FUNCTION team.enable_signals(workspace uuid, new_quota int, key_secret text) RETURNS uuid SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  me text := (SELECT email FROM team.users WHERE id = auth.uid());
  made uuid;
BEGIN
  PERFORM auth.role_at(workspace, 'admin');
  IF new_quota NOT BETWEEN 1 AND 1000000 THEN PERFORM auth.refuse('invalid', 'a quota is from 1 to 1,000,000 reports a day'); END IF;
  INSERT INTO team.signal_consents AS c (workspace_id, is_on, decided_by, quota) VALUES (workspace, true, me, coalesce(new_quota, 100000))
  ON CONFLICT (workspace_id) DO UPDATE SET is_on = true, decided_by = me, decided_at = now(), quota = coalesce(new_quota, c.quota),
    deaf_at = CASE WHEN c.is_on THEN least(c.deaf_at, now()) ELSE now() END;
  INSERT INTO auth.ingest_keys (hash, workspace_id, made_by) VALUES (auth.hash(key_secret), workspace, me) RETURNING id INTO made;
  PERFORM auth.announce_incidents(workspace);
  RETURN made;
END $$;

CREATE FUNCTION team.disable_signals(workspace uuid, deletes boolean) RETURNS void SECURITY DEFINER LANGUAGE sql AS $$
  SELECT auth.role_at(workspace, 'admin');
  UPDATE team.signal_consents SET is_on = false, decided_at = now(), decided_by = (SELECT email FROM team.users WHERE id = auth.uid())
  WHERE workspace_id = workspace;
  DELETE FROM auth.ingest_keys WHERE workspace_id = workspace;
  DELETE FROM team.signal_consents WHERE workspace_id = workspace AND deletes;
  SELECT auth.announce_incidents(workspace);
$$;

CREATE FUNCTION auth.ingest_keys_of(workspace uuid) RETURNS json[] SECURITY DEFINER LANGUAGE sql AS $$
  SELECT ARRAY(SELECT json_build_object('id', id, 'made_by', made_by, 'made_at', made_at) FROM auth.ingest_keys WHERE workspace_id = workspace ORDER BY made_at)
  FROM auth.role_at(workspace, 'viewer') own
$$;

CREATE FUNCTION auth.revoke_ingest_key(workspace uuid, key_id uuid) RETURNS void SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN
  PERFORM auth.role_at(workspace, 'admin');
  DELETE FROM auth.ingest_keys WHERE (workspace_id, id) = (workspace, key_id);
  IF NOT FOUND THEN PERFORM auth.refuse('not_found', 'there is no such key'); END IF;
  UPDATE team.signal_consents SET deaf_at = CASE WHEN EXISTS (SELECT FROM auth.ingest_keys WHERE workspace_id = workspace)
    THEN greatest(deaf_at, now()) ELSE 'infinity' END
  WHERE workspace_id = workspace;
END $$;

-- Whether a report from `release` is of code that has the fix. One that names no release may be.
CREATE FUNCTION auth.has_fix(workspace uuid, release text, fixed_in text) RETURNS boolean STABLE
RETURN release IS NULL OR EXISTS (SELECT FROM team.releases own JOIN team.releases fix USING (workspace_id)
  WHERE workspace_id = workspace AND own.name = release AND fix.name = fixed_in AND own.first_at >= fix.first_at);

CREATE FUNCTION team.set_incident(workspace uuid, incident text, new_state text, release text, seconds int) RETURNS void
SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  own team.incidents;
BEGIN
  PERFORM auth.role_at(workspace, 'member');
  -- First, since reports take their locks in this order.
  PERFORM auth.announce_incidents(workspace);
  SELECT * INTO own FROM team.incidents WHERE (workspace_id, id) = (workspace, incident) AND NOT places && auth.hidden();
  IF NOT FOUND THEN PERFORM auth.refuse('not_found', 'there is no such incident'); END IF;
  IF EXISTS (SELECT FROM auth.overrides() WHERE workspace_id = workspace AND places && own.places) THEN
    PERFORM auth.refuse('forbidden', 'its path is read-only for you');
  ELSIF new_state NOT IN ('open', 'observing', 'ignored') OR (new_state = 'observing') <> (release IS NOT NULL) THEN
    PERFORM auth.refuse('invalid', 'set open, ignored, or observing with a release; the other states come only by evidence');
  ELSIF own.last_release IS NOT NULL AND auth.has_fix(workspace, own.last_release, release) THEN
    PERFORM auth.refuse('conflict', format('%s has happened in the release %s, so %s has no fix for it', left(incident, 8), own.last_release, release));
  END IF;
  UPDATE team.incidents SET state = new_state, fixed_in = release, watched_since = now(), watch = seconds * interval '1 second', successes = 0
  WHERE (workspace_id, id) = (workspace, incident);
END $$;

-- Its proof is the key. A report's `id` is its incident's; `overflow_id` is that of all reports with its path
-- and name, which take over once those have 20 incidents. A workspace keeps the 5,000 that were seen last.
CREATE FUNCTION team.ingest(key_secret text, release text, reports json) RETURNS text
SECURITY DEFINER SET enable_seqscan = off LANGUAGE plpgsql AS $$
DECLARE
  consent team.signal_consents;
  workspace uuid;
  cost int := (SELECT count(*) FROM json_array_elements(reports) r WHERE r ->> 'kind' <> 'ok');
  room int;
  report record;
  before team.incidents;
  recurs boolean;
  is_news boolean := false;
BEGIN
  SELECT c.* INTO consent FROM team.signal_consents c JOIN auth.ingest_keys k USING (workspace_id)
  WHERE k.hash = auth.hash(key_secret) AND is_on FOR NO KEY UPDATE OF c;
  IF NOT FOUND THEN RETURN 'unauthenticated'; END IF;
  workspace := consent.workspace_id;
  IF consent.day <> current_date THEN consent.used := 0; END IF;
  room := greatest(consent.quota - consent.used, 0);
  -- Successes are free, or a healthy app would use up the quota. A new release is a row, and so is not.
  IF cost = 0 AND release IS NOT NULL AND NOT EXISTS (SELECT FROM team.releases WHERE (workspace_id, name) = (workspace, release)) THEN
    cost := 1;
  END IF;
  UPDATE team.signal_consents SET day = current_date, used = consent.used + least(cost, room),
    deaf_at = CASE WHEN cost > room THEN date_trunc('day', now()) + interval '1 day' ELSE least(deaf_at, now()) END
  WHERE workspace_id = workspace AND cost > 0;
  IF room = 0 AND cost > 0 THEN RETURN 'over_quota'; END IF;
  INSERT INTO team.releases SELECT workspace, release, clock_timestamp(), now() WHERE release IS NOT NULL
  ON CONFLICT (workspace_id, name) DO UPDATE SET last_at = now();

  FOR report IN SELECT * FROM json_to_recordset(reports)
    AS (id text, overflow_id text, kind text, name text, message text, path text, count bigint)
  LOOP
    IF report.kind = 'ok' THEN
      UPDATE team.incidents SET successes = successes + report.count
      WHERE (workspace_id, path, state) = (workspace, report.path, 'observing') AND release IS NOT NULL AND auth.has_fix(workspace, release, fixed_in);
      CONTINUE;
    END IF;
    room := room - 1;
    CONTINUE WHEN room < 0;
    SELECT * INTO before FROM team.incidents WHERE (workspace_id, id) = (workspace, report.id);
    IF NOT FOUND AND (SELECT count(*) FROM team.incidents WHERE (workspace_id, path, name) = (workspace, report.path, report.name)) >= 20 THEN
      report.id := report.overflow_id;
      report.message := '(further messages)';
      SELECT * INTO before FROM team.incidents WHERE (workspace_id, id) = (workspace, report.id);
    END IF;
    IF before.id IS NOT NULL THEN
      -- The release that was named may have been skipped, or misspelt. Any that is newer than the claim then counts.
      recurs := before.state = 'observing' AND (auth.has_fix(workspace, release, before.fixed_in)
        OR (SELECT bool_and(name = release AND first_at > before.watched_since) FROM team.releases
            WHERE workspace_id = workspace AND name IN (release, before.fixed_in)));
      UPDATE team.incidents SET count = count + report.count, last_at = now(), state = CASE WHEN recurs THEN 'recurred' ELSE state END,
        last_release = CASE WHEN last_release IS NULL OR auth.has_fix(workspace, release, last_release) THEN coalesce(release, last_release) ELSE last_release END
      WHERE (workspace_id, id) = (workspace, report.id);
      -- Agents are told the count, which need only be right in its order of magnitude.
      is_news := is_news OR recurs OR length((before.count + report.count)::text) > length(before.count::text);
    ELSE
      IF (SELECT count(*) FROM team.incidents WHERE workspace_id = workspace) >= 5000 THEN
        DELETE FROM team.incidents WHERE workspace_id = workspace
          AND id = (SELECT id FROM team.incidents WHERE workspace_id = workspace ORDER BY last_at LIMIT 1);
      END IF;
      INSERT INTO team.incidents VALUES (workspace, report.id, report.kind, report.name, report.message, report.path,
        auth.places_of(workspace, jsonb_build_object('paths', ARRAY[report.path])), report.count, now(), now(), release);
      is_news := true;
    END IF;
  END LOOP;
  IF is_news THEN PERFORM auth.announce_incidents(workspace); END IF;
  RETURN 'ok';
END $$;

GRANT EXECUTE ON FUNCTION team.enable_signals, team.disable_signals, team.set_incident, team.ingest, auth.ingest_keys_of,
  auth.revoke_ingest_key TO pathrule_app;
