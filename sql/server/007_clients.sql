-- Clients that reach the MCP endpoint by OAuth 2.1. None has a secret, so PKCE is what binds a code to its client.

-- Those that registered (RFC 7591). One whose id is the address of its own description has no row.
CREATE TABLE auth.clients (
  id text PRIMARY KEY,
  name text NOT NULL,
  redirect_uris text[] NOT NULL,
  expires_at timestamptz NOT NULL
);

-- A consent, until its code is redeemed. `session_id` is then set, so that a second use can end the first.
CREATE TABLE auth.authorizations (
  hash bytea PRIMARY KEY,
  approved_in uuid NOT NULL REFERENCES auth.sessions ON DELETE CASCADE,
  client_id text NOT NULL,
  name text NOT NULL,
  redirect_uri text NOT NULL,
  challenge bytea NOT NULL,
  audience text NOT NULL,
  scopes text[] NOT NULL,
  workspace_id uuid REFERENCES team.workspaces ON DELETE CASCADE,
  session_id uuid,
  expires_at timestamptz NOT NULL
);

CREATE FUNCTION auth.register_client(client text, client_name text, uris text[], source text) RETURNS text
SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN
  IF NOT auth.attempt('clients from ' || source, 200) THEN RETURN 'rate_limited'; END IF;
  INSERT INTO auth.clients VALUES (client, client_name, uris, now() + interval '7 days') ON CONFLICT DO NOTHING;
  RETURN 'ok';
END $$;

CREATE FUNCTION auth.client(client text) RETURNS json SECURITY DEFINER LANGUAGE sql AS $$
  SELECT json_build_object('client_name', c.name, 'redirect_uris', redirect_uris) FROM auth.person(), auth.clients c WHERE c.id = client
$$;

-- Only a browser can consent, as for a device.
CREATE FUNCTION auth.authorize(code text, client text, client_name text, redirect text, challenge bytea, audience text,
  scopes text[], workspace uuid)
RETURNS void SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  session auth.sessions := auth.person();
BEGIN
  IF session.kind <> 'web' THEN PERFORM auth.refuse('forbidden', 'connect a client in the browser'); END IF;
  IF workspace IS NOT NULL THEN PERFORM auth.role_at(workspace, 'viewer'); END IF;
  INSERT INTO auth.authorizations
  VALUES (auth.hash(code), session.id, client, client_name, redirect, challenge, audience, scopes, workspace, NULL, now() + interval '5 minutes');
  UPDATE auth.clients SET expires_at = now() + interval '1 year' WHERE id = client;
END $$;

-- OAuth 2.1 lets a client leave `redirect` out.
CREATE FUNCTION auth.redeem_code(code text, client text, redirect text, verifier text, new_family text, next text, token text)
RETURNS text SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  consent auth.authorizations;
  session uuid;
BEGIN
  SELECT * INTO consent FROM auth.authorizations
  WHERE hash = auth.hash(code) AND client_id = client AND challenge = auth.hash(verifier) AND coalesce(redirect, redirect_uri) = redirect_uri
  FOR UPDATE;
  IF NOT FOUND OR consent.session_id IS NOT NULL OR consent.expires_at < now() THEN
    DELETE FROM auth.sessions WHERE id = consent.session_id;
    RETURN 'invalid_grant';
  END IF;
  INSERT INTO auth.sessions (user_id, epoch, kind, name, workspace_id, audience, client_id, scopes, family, expires_at)
  SELECT user_id, epoch, 'client', consent.name, consent.workspace_id, consent.audience, client, consent.scopes, auth.hash(new_family), now()
  FROM auth.sessions WHERE id = consent.approved_in RETURNING id INTO STRICT session;
  UPDATE auth.authorizations SET session_id = session WHERE hash = consent.hash;
  PERFORM auth.rotate(session, next, token);
  RETURN 'ok';
END $$;

-- RFC 7009: an access token, or the lasting part of a refresh token, ends its own session and the CI tokens
-- that were made with that.
CREATE FUNCTION auth.revoke_token(given text) RETURNS void SECURITY DEFINER LANGUAGE sql AS $$
  DELETE FROM auth.sessions s USING auth.sessions own
  WHERE (own.family = auth.hash(given) OR own.id = (SELECT session_id FROM auth.tokens WHERE hash = auth.hash(given)))
    AND s.user_id = own.user_id AND own.id IN (s.id, s.made_in)
$$;

-- Who a client acts for, and where, as of this call.
CREATE FUNCTION auth.connection() RETURNS json STABLE SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN
  RETURN (
    SELECT json_build_object('session', c.id, 'user', u.id, 'email', u.email, 'client', c.name, 'scopes', c.scopes,
      'workspaces', ARRAY(
        SELECT to_json(r) FROM (
          SELECT w.id, w.name, w.org_id, o.name AS org, w.remote, w.review
          FROM team.workspaces w JOIN team.orgs o ON o.id = w.org_id WHERE w.id = ANY ((SELECT auth.workspaces())::uuid[])
          ORDER BY o.name, w.name) r))
    FROM auth.caller() c JOIN team.users u ON u.id = c.user_id WHERE c.kind = 'client');
END $$;

GRANT EXECUTE ON FUNCTION auth.register_client, auth.client, auth.authorize, auth.redeem_code, auth.revoke_token,
  auth.connection TO pathrule_app;
