-- Workspaces, and which of their paths a member can see and change.
--
-- A row has `places`: a number for each folder that one of its scopes lies in. An override has the
-- numbers of its path. It applies where the two overlap, so one scope is enough to hide an item.

-- `head` is the position of the latest change. Its row lock makes that order the order of commits.
-- `items` counts those that are not deleted.
CREATE TABLE team.workspaces (
  id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  org_id uuid NOT NULL REFERENCES team.orgs ON DELETE CASCADE,
  name text NOT NULL,
  remote text,
  review text NOT NULL DEFAULT 'rules' CHECK (review IN ('none', 'rules', 'all')),
  head bigint NOT NULL DEFAULT 0,
  items bigint NOT NULL DEFAULT 0,
  created_at timestamptz NOT NULL DEFAULT now(),
  UNIQUE (org_id, id)
);
CREATE UNIQUE INDEX ON team.workspaces (org_id, lower(name));
ALTER TABLE auth.sessions ADD FOREIGN KEY (workspace_id) REFERENCES team.workspaces ON DELETE CASCADE;

-- One for a role also binds the roles below. One for an `invitee` becomes the member's as they join.
-- `moves` changes when an item goes into or out of the path, after which its subjects sync afresh.
CREATE TABLE team.overrides (
  org_id uuid NOT NULL,
  workspace_id uuid NOT NULL,
  path text NOT NULL,
  user_id uuid,
  invitee text,
  role team.role CHECK (role < 'admin'),
  access text NOT NULL CHECK (access IN ('hidden', 'read')),
  places bigint[] NOT NULL,
  moves uuid NOT NULL DEFAULT gen_random_uuid(),
  CHECK (num_nonnulls(user_id, invitee, role) = 1),
  FOREIGN KEY (org_id, workspace_id) REFERENCES team.workspaces (org_id, id) ON DELETE CASCADE,
  FOREIGN KEY (org_id, user_id) REFERENCES team.members ON DELETE CASCADE
);
CREATE INDEX ON team.overrides (org_id, workspace_id);

CREATE FUNCTION auth.place(workspace uuid, path text) RETURNS bigint STABLE
RETURN ('x' || encode(substr(sha256(convert_to(workspace::text || path, 'UTF8')), 1, 8), 'hex'))::bit(64)::bigint;

-- Expands `{a,b}`, from the inside out. Braces without a comma are part of a name. NULL if that takes too long.
CREATE FUNCTION auth.alternatives(scope text) RETURNS text[] IMMUTABLE LANGUAGE sql AS $$
  WITH RECURSIVE expanded (pattern) AS (
    SELECT scope
    UNION
    SELECT part[1] || choice || part[3]
    FROM expanded, regexp_match(pattern, '^(.*)\{([^{}]*)\}(.*)$') part,
      unnest(CASE WHEN part[2] LIKE '%,%' THEN string_to_array(part[2], ',') ELSE ARRAY[E'\x01' || part[2] || E'\x02'] END) choice
    WHERE part IS NOT NULL)
  SELECT array_agg(translate(pattern, E'\x01\x02', '{}')) FILTER (WHERE pattern !~ '\{[^{}]*\}')
  FROM (SELECT pattern FROM expanded LIMIT 2000) bounded HAVING count(*) < 2000
$$;

-- `content` is an item as JSON. A name after a wildcard counts as that folder anywhere below the
-- part before it, so `**/payroll/*.sql` lies in `/hr/payroll`, and `**/*.sql` does not. `/h*` lies in `/hr`.
-- NULL for an item with far more places than any real one.
CREATE FUNCTION auth.places_of(workspace uuid, content jsonb) RETURNS bigint[] STABLE LANGUAGE plpgsql AS $$
DECLARE
  places bigint[] := ARRAY[auth.place(workspace, '')];
  scope text;
  patterns text[];
  pattern text;
  name text;
  folder text;
  is_wild boolean;
BEGIN
  IF content IS NULL THEN RETURN NULL; END IF;
  FOR position IN 0 .. jsonb_array_length(content -> 'paths') - 1 LOOP
    scope := content -> 'paths' ->> position;
    patterns := CASE WHEN scope LIKE '%{%' THEN auth.alternatives(scope) ELSE ARRAY[scope] END;
    IF patterns IS NULL OR cardinality(places) > 10000 THEN RETURN NULL; END IF;
    FOREACH pattern IN ARRAY patterns LOOP
      folder := '';
      is_wild := false;
      FOREACH name IN ARRAY array_remove(string_to_array(pattern, '/'), '') LOOP
        IF name ~ '[*?]|\[(.-.)+\]' THEN
          IF NOT is_wild THEN places := array_append(places, auth.place(workspace, folder || '/' || name)); END IF;
          is_wild := true;
        ELSIF is_wild THEN
          places := array_append(places, auth.place(workspace, folder || '//' || name));
        ELSE
          folder := folder || '/' || name;
          places := array_append(places, auth.place(workspace, folder));
        END IF;
      END LOOP;
    END LOOP;
  END LOOP;
  RETURN places;
END $$;

CREATE FUNCTION auth.places_at(workspace uuid, path text) RETURNS bigint[] STABLE LANGUAGE sql AS $$
  SELECT auth.place(workspace, rtrim(path, '/'))
    || ARRAY(SELECT auth.place(workspace, array_to_string(names[:depth], '/') || '//' || names[cardinality(names)])
             FROM generate_series(1, cardinality(names) - 1) depth)
    || ARRAY(SELECT auth.place(workspace, left(path, -cut) || '*') FROM generate_series(1, length(names[cardinality(names)]) - 1) cut)
    || auth.place(workspace, path || '*')
  FROM string_to_array(rtrim(path, '/'), '/') names
$$;

-- Owners and admins have none, since they could lift them.
CREATE FUNCTION auth.overrides() RETURNS SETOF team.overrides STABLE LANGUAGE sql AS $$
  SELECT o.* FROM auth.caller() c
  JOIN team.members m ON m.user_id = c.user_id AND m.role < 'admin'
  JOIN team.overrides o ON o.org_id = m.org_id AND (o.user_id = m.user_id OR o.role >= m.role)
$$;

CREATE FUNCTION auth.workspaces() RETURNS uuid[] STABLE SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN
  RETURN ARRAY(
    SELECT w.id FROM auth.caller() c
    JOIN team.members m ON m.user_id = c.user_id
    JOIN team.workspaces w ON w.org_id = m.org_id AND w.id = coalesce(c.workspace_id, w.id)
    WHERE m.role >= 'admin' OR NOT EXISTS (
      SELECT FROM team.overrides o WHERE (o.org_id, o.workspace_id, o.path, o.access) = (w.org_id, w.id, '/', 'hidden')
        AND (o.user_id = m.user_id OR o.role >= m.role)));
END $$;

CREATE FUNCTION auth.hidden() RETURNS bigint[] STABLE SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN
  RETURN ARRAY(SELECT unnest(places) FROM auth.overrides() WHERE access = 'hidden');
END $$;

-- The workspaces in which a path is hidden from the caller.
CREATE FUNCTION auth.partly_hidden() RETURNS uuid[] STABLE SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN
  RETURN ARRAY(SELECT DISTINCT workspace_id FROM auth.overrides() WHERE access = 'hidden');
END $$;

CREATE POLICY members ON team.workspaces FOR SELECT TO pathrule_app USING (id = ANY ((SELECT auth.workspaces())::uuid[]));
CREATE POLICY admins ON team.overrides FOR SELECT TO pathrule_app USING (org_id = ANY ((SELECT auth.orgs('admin'))::uuid[]));
GRANT SELECT ON team.workspaces, team.overrides TO pathrule_app;

-- All that a replica has to know of its standing. `view` changes whenever the visible rows do
-- other than by a new change, since a policy hides and shows rows without announcing it.
CREATE FUNCTION team.standing(workspace uuid) RETURNS json STABLE SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN
  RETURN (
    SELECT json_build_object(
      'head', w.head, 'review', w.review, 'role', CASE WHEN c.kind = 'ci' THEN 'viewer' ELSE m.role END,
      'view', left(encode(auth.hash(coalesce(own.hidden, '')), 'hex'), 20), 'closed', coalesce(own.closed, '[]'),
      'signals', (SELECT stamp FROM team.signal_consents WHERE workspace_id = workspace AND is_on),
      'is_full', coalesce(auth.room_for_items(w.org_id) <= 0, false))
    FROM auth.caller() c
    JOIN team.members m ON m.user_id = c.user_id
    JOIN team.workspaces w ON w.org_id = m.org_id,
    LATERAL (SELECT string_agg(moves::text, '' ORDER BY moves) FILTER (WHERE access = 'hidden') AS hidden,
               json_agg(json_build_object('path', path, 'access', access) ORDER BY path, access) AS closed
             FROM auth.overrides() WHERE workspace_id = workspace) own
    WHERE w.id = workspace AND workspace = ANY (auth.workspaces()));
END $$;

CREATE FUNCTION auth.role_at(workspace uuid, at_least team.role, any_scope text[] DEFAULT '{}') RETURNS team.role
LANGUAGE plpgsql AS $$
DECLARE
  me uuid := (auth.person(any_scope)).user_id;
  own team.role;
BEGIN
  SELECT role INTO own FROM team.members m JOIN team.workspaces w USING (org_id)
  WHERE w.id = workspace AND m.user_id = me AND workspace = ANY (auth.workspaces());
  IF NOT FOUND THEN PERFORM auth.refuse('not_found', 'there is no such workspace, or you have no access to it'); END IF;
  PERFORM auth.require(own, at_least);
  RETURN own;
END $$;

-- Anyone can listen, so the payload is only a bucket that many workspaces share.
CREATE FUNCTION auth.wake(workspace uuid) RETURNS void
RETURN pg_notify('pathrule', left(workspace::text, 3));

CREATE FUNCTION auth.wake_on_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF TG_TABLE_NAME = 'workspaces' THEN
    PERFORM auth.wake(OLD.id);
  ELSIF TG_TABLE_NAME = 'orgs' THEN
    PERFORM auth.wake(id) FROM team.workspaces WHERE org_id = OLD.id;
  ELSE
    PERFORM auth.wake(id) FROM team.workspaces WHERE org_id = coalesce(NEW.org_id, OLD.org_id);
  END IF;
  RETURN NULL;
END $$;
CREATE TRIGGER wake AFTER UPDATE OR DELETE ON team.workspaces FOR EACH ROW EXECUTE FUNCTION auth.wake_on_change();
CREATE TRIGGER wake AFTER UPDATE ON team.orgs FOR EACH ROW EXECUTE FUNCTION auth.wake_on_change();
CREATE TRIGGER wake AFTER INSERT OR UPDATE OR DELETE ON team.members FOR EACH ROW EXECUTE FUNCTION auth.wake_on_change();

CREATE FUNCTION team.create_workspace(org uuid, new_name text, new_remote text) RETURNS uuid
SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  workspace uuid;
BEGIN
  PERFORM auth.role_in(org, 'member');
  PERFORM auth.ensure_room(org, 'workspaces', (auth.plan_of(org)).workspaces, (auth.use_of(org)).workspaces);
  INSERT INTO team.workspaces (org_id, name, remote) VALUES (org, new_name, new_remote)
  ON CONFLICT DO NOTHING RETURNING id INTO workspace;
  IF NOT FOUND THEN PERFORM auth.refuse('conflict', format('a workspace is already named %s', new_name)); END IF;
  RETURN workspace;
END $$;

CREATE FUNCTION team.set_review(workspace uuid, new_review text) RETURNS void SECURITY DEFINER LANGUAGE sql AS $$
  SELECT auth.role_at(workspace, 'admin');
  UPDATE team.workspaces SET review = new_review WHERE id = workspace;
$$;

CREATE FUNCTION team.delete_workspace(workspace uuid, given_grant text) RETURNS void SECURITY DEFINER LANGUAGE sql AS $$
  SELECT auth.role_at(workspace, 'admin');
  SELECT auth.consume(given_grant, 'delete_workspace');
  DELETE FROM team.workspaces WHERE id = workspace;
$$;

-- For one member or one role. With `new_access` NULL it lifts the override.
CREATE FUNCTION team.set_override(workspace uuid, at_path text, address text, for_role team.role, new_access text)
RETURNS void SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  org uuid;
  member team.members;
  invited text;
BEGIN
  PERFORM auth.role_at(workspace, 'admin');
  -- This takes turns with pushes, and wakes the listeners.
  UPDATE team.workspaces SET head = head WHERE id = workspace RETURNING org_id INTO org;
  SELECT role INTO member.role FROM team.invitations WHERE org_id = org AND email = address;
  invited := CASE WHEN FOUND OR address IN (SELECT invitee FROM team.overrides WHERE org_id = org) THEN address END;
  IF address IS NOT NULL AND invited IS NULL THEN member := auth.member(org, address); END IF;
  DELETE FROM team.overrides
  WHERE (org_id, workspace_id, path) = (org, workspace, at_path) AND (user_id = member.user_id OR invitee = invited OR role = for_role);
  IF new_access IS NULL THEN
    IF NOT FOUND THEN PERFORM auth.refuse('not_found', 'there is no such override'); END IF;
  ELSIF coalesce(member.role, for_role) >= 'admin' THEN
    PERFORM auth.refuse('invalid', 'an owner or admin could lift an override, so none applies to them');
  ELSE
    INSERT INTO team.overrides VALUES (org, workspace, at_path, member.user_id, invited, for_role, new_access, auth.places_at(workspace, at_path));
  END IF;
END $$;

-- A CI token reads what its maker can, for as long as they can.
CREATE FUNCTION auth.create_ci_token(workspace uuid, token_name text, days int, token text) RETURNS uuid
SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  session auth.sessions := auth.person();
BEGIN
  PERFORM auth.role_at(workspace, 'member');
  IF days NOT BETWEEN 1 AND 365 THEN PERFORM auth.refuse('invalid', 'a token lasts from 1 to 365 days'); END IF;
  INSERT INTO auth.sessions (user_id, epoch, kind, name, workspace_id, made_in, expires_at)
  VALUES (session.user_id, session.epoch, 'ci', token_name, workspace, session.id, now() + days * interval '1 day') RETURNING * INTO session;
  INSERT INTO auth.tokens VALUES (auth.hash(token), session.id, session.expires_at);
  RETURN session.id;
END $$;

CREATE FUNCTION auth.ci_tokens(workspace uuid) RETURNS TABLE (id uuid, name text, made_by text, expires_at timestamptz)
SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  own team.role := auth.role_at(workspace, 'viewer');
BEGIN
  RETURN QUERY SELECT s.id, s.name, u.email, s.expires_at FROM auth.sessions s JOIN team.users u ON u.id = s.user_id
  WHERE s.kind = 'ci' AND s.workspace_id = workspace AND s.expires_at > now() AND (own >= 'admin' OR s.user_id = auth.uid());
END $$;

CREATE FUNCTION auth.revoke_ci_token(workspace uuid, token uuid) RETURNS void SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN
  IF token IS NULL OR token NOT IN (SELECT id FROM auth.ci_tokens(workspace)) THEN
    PERFORM auth.refuse('not_found', 'there is no such token');
  END IF;
  DELETE FROM auth.sessions WHERE id = token;
END $$;

GRANT EXECUTE ON FUNCTION auth.workspaces, auth.hidden, auth.partly_hidden, auth.create_ci_token, auth.ci_tokens, auth.revoke_ci_token,
  team.standing, team.create_workspace, team.set_review, team.delete_workspace, team.set_override TO pathrule_app;
