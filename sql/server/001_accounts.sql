-- Who is calling. Tokens and codes are random, and only their hashes are kept.
--
-- A function that counts a guess returns its failure as a word: an error would roll the count back.

-- `generation` changes at a restore, which tells clients that the server may have forgotten things.
CREATE TABLE auth.server (
  secret uuid NOT NULL DEFAULT gen_random_uuid(),
  generation uuid NOT NULL DEFAULT gen_random_uuid()
);
INSERT INTO auth.server DEFAULT VALUES;

-- An invitation does not verify an address, since whoever invites also sees the link.
CREATE TABLE team.users (
  id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  email text NOT NULL UNIQUE,
  is_verified boolean NOT NULL DEFAULT false,
  created_at timestamptz NOT NULL DEFAULT now()
);

-- `verifier` is the hash of what Argon2 makes of the password, so reading it does not let one sign in.
-- It is NULL for an account that has only an outside identity. Only tokens of the current `epoch` count.
CREATE TABLE auth.passwords (
  user_id uuid PRIMARY KEY REFERENCES team.users ON DELETE CASCADE,
  salt bytea NOT NULL,
  verifier bytea,
  epoch int NOT NULL DEFAULT 0
);

-- A refresh token has two parts: `family` stays, and `rotating` is replaced at each use.
-- A `ci` session only reads `workspace_id`, and was `made_in` another. A `client` session is an agent's:
-- it works only at its `audience`, within its `scopes`, and in `workspace_id` if it has one.
CREATE TABLE auth.sessions (
  id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  user_id uuid NOT NULL REFERENCES team.users ON DELETE CASCADE,
  epoch int NOT NULL,
  kind text NOT NULL CHECK (kind IN ('web', 'device', 'ci', 'client')),
  name text NOT NULL,
  workspace_id uuid CHECK (kind = 'client' OR (workspace_id IS NOT NULL) = (kind = 'ci')),
  audience text NOT NULL DEFAULT '' CHECK ((audience <> '') = (kind = 'client')),
  client_id text,
  scopes text[] NOT NULL DEFAULT '{}',
  vouched_until timestamptz,
  made_in uuid,
  family bytea UNIQUE,
  rotating bytea,
  previous bytea,
  rotated_at timestamptz,
  believed_until timestamptz,
  created_at timestamptz NOT NULL DEFAULT now(),
  expires_at timestamptz NOT NULL
);
CREATE INDEX ON auth.sessions (user_id);

CREATE TABLE auth.tokens (
  hash bytea PRIMARY KEY,
  session_id uuid NOT NULL REFERENCES auth.sessions ON DELETE CASCADE,
  expires_at timestamptz NOT NULL
);
CREATE INDEX ON auth.tokens (session_id);

CREATE TABLE auth.grants (
  hash bytea PRIMARY KEY,
  session_id uuid NOT NULL REFERENCES auth.sessions ON DELETE CASCADE,
  action text NOT NULL,
  expires_at timestamptz NOT NULL
);

-- `approved_in` is the browser session, so that whatever ends that also takes back the approval.
CREATE TABLE auth.device_codes (
  device_code bytea PRIMARY KEY,
  user_code bytea NOT NULL UNIQUE,
  name text NOT NULL,
  approved_in uuid REFERENCES auth.sessions ON DELETE CASCADE,
  is_denied boolean NOT NULL DEFAULT false,
  polled_at timestamptz,
  expires_at timestamptz NOT NULL
);

-- Links that each set one account's password. The serving role cannot make one.
CREATE TABLE auth.resets (
  user_id uuid NOT NULL REFERENCES team.users ON DELETE CASCADE,
  hash bytea PRIMARY KEY,
  expires_at timestamptz NOT NULL DEFAULT now() + interval '1 day'
);

CREATE TABLE auth.attempts (subject bytea PRIMARY KEY, count int NOT NULL, expires_at timestamptz NOT NULL);

CREATE FUNCTION auth.hash(secret text) RETURNS bytea STABLE STRICT
RETURN sha256(convert_to(secret, 'UTF8'));

-- The server answers with `code` and `message` as they are.
CREATE FUNCTION auth.refuse(code text, message text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  RAISE USING ERRCODE = 'PR001', DETAIL = code, MESSAGE = message;
END $$;

CREATE FUNCTION auth.schema_version() RETURNS int STABLE SECURITY DEFINER
RETURN (SELECT max(version) FROM auth.migrations);

CREATE FUNCTION auth.has_accounts() RETURNS boolean STABLE SECURITY DEFINER
RETURN EXISTS (SELECT FROM team.users);

-- The session of the request's token, if that is good. Every policy rests on this.
CREATE FUNCTION auth.caller() RETURNS SETOF auth.sessions STABLE ROWS 1 LANGUAGE sql AS $$
  SELECT s.* FROM auth.tokens t
  JOIN auth.sessions s ON s.id = t.session_id
  JOIN auth.passwords p ON p.user_id = s.user_id AND p.epoch = s.epoch
  WHERE t.hash = sha256(convert_to(current_setting('app.token', true), 'UTF8'))
    AND t.expires_at > statement_timestamp()
$$;

CREATE FUNCTION auth.is_signed_in(at_audience text) RETURNS boolean STABLE SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN
  RETURN EXISTS (SELECT FROM auth.caller() WHERE audience = at_audience);
END $$;

-- NULL for a CI token, which stands for no person.
CREATE FUNCTION auth.uid() RETURNS uuid STABLE SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN
  RETURN (SELECT user_id FROM auth.caller() WHERE kind <> 'ci');
END $$;

CREATE FUNCTION auth.generation() RETURNS uuid STABLE SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN
  RETURN (SELECT generation FROM auth.server, auth.caller());
END $$;

-- A connected client passes only with one of `any_scope`.
CREATE FUNCTION auth.person(any_scope text[] DEFAULT '{}') RETURNS auth.sessions LANGUAGE plpgsql AS $$
DECLARE
  session auth.sessions;
BEGIN
  SELECT * INTO session FROM auth.caller();
  IF NOT FOUND THEN
    PERFORM auth.refuse('unauthenticated', 'you are not signed in');
  ELSIF session.kind = 'ci' THEN
    PERFORM auth.refuse('forbidden', 'a CI token can only read its workspace');
  ELSIF session.kind = 'client' AND NOT session.scopes && any_scope THEN
    PERFORM auth.refuse('forbidden', 'this client was not allowed to do that');
  END IF;
  RETURN session;
END $$;

-- Counts one attempt, and says whether it is among those allowed in a quarter of an hour.
CREATE FUNCTION auth.attempt(who text, allowed int) RETURNS boolean LANGUAGE sql AS $$
  INSERT INTO auth.attempts AS a VALUES (auth.hash(who), 1, now() + interval '15 minutes')
  ON CONFLICT (subject) DO UPDATE SET
    count = CASE WHEN a.expires_at < now() THEN 1 ELSE a.count + 1 END,
    expires_at = CASE WHEN a.expires_at < now() THEN excluded.expires_at ELSE a.expires_at END
  RETURNING count <= allowed
$$;

CREATE FUNCTION auth.forgive(VARIADIC whose text[]) RETURNS void LANGUAGE sql AS $$
  UPDATE auth.attempts SET count = count - 1 WHERE subject IN (SELECT auth.hash(unnest(whose)))
$$;

-- An unknown address gets a salt that looks like any other, and keeps it if it becomes an account.
CREATE FUNCTION auth.decoy_salt(address text) RETURNS bytea STABLE
RETURN (SELECT substr(auth.hash(secret || address), 1, 16) FROM auth.server);

CREATE FUNCTION auth.salt(address text, source text) RETURNS bytea SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN
  -- Refused here, a flood costs the server no Argon2.
  IF NOT auth.attempt('hashes for ' || source, 600) THEN
    PERFORM auth.refuse('rate_limited', 'too many attempts; wait 15 minutes');
  END IF;
  RETURN coalesce(
    (SELECT salt FROM auth.passwords JOIN team.users u ON u.id = user_id WHERE email = address),
    auth.decoy_salt(address));
END $$;

-- The lowest limit is for an address and a source together, so that one stranger cannot lock anyone out.
CREATE FUNCTION auth.prove(address text, key bytea, source text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  subjects text[] := ARRAY['from ' || source, 'pair ' || source || ' ' || address, 'for ' || address];
BEGIN
  IF NOT auth.attempt(subjects[1], 200) THEN RETURN 'rate_limited'; END IF;
  IF NOT auth.attempt(subjects[2], 10) THEN RETURN 'rate_limited'; END IF;
  IF NOT auth.attempt(subjects[3], 100) THEN RETURN 'rate_limited'; END IF;
  -- The lock keeps a change of password from passing between this check and the session that follows.
  PERFORM FROM auth.passwords p JOIN team.users u ON u.id = p.user_id
  WHERE u.email = address AND p.verifier = sha256(key) FOR SHARE OF p;
  IF NOT FOUND THEN RETURN 'wrong_password'; END IF;
  PERFORM auth.forgive(VARIADIC subjects);
  RETURN 'ok';
END $$;

CREATE FUNCTION auth.sign_in(address text, key bytea, source text, browser text, token text) RETURNS text
SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  outcome text := auth.prove(address, key, source);
BEGIN
  IF outcome <> 'ok' THEN RETURN outcome; END IF;
  RETURN auth.let_in((SELECT id FROM team.users WHERE email = address), browser, token);
END $$;

CREATE FUNCTION auth.sign_out() RETURNS void SECURITY DEFINER LANGUAGE sql AS $$
  DELETE FROM auth.sessions WHERE id = (SELECT id FROM auth.person())
$$;

CREATE FUNCTION auth.own_sessions()
RETURNS TABLE (id uuid, kind text, name text, scopes text[], workspace_id uuid, created_at timestamptz, used_at timestamptz,
  is_current boolean)
SECURITY DEFINER LANGUAGE sql AS $$
  SELECT s.id, s.kind, s.name, s.scopes, s.workspace_id, s.created_at, s.rotated_at, s.id = own.id
  FROM auth.person() own JOIN auth.sessions s USING (user_id, epoch) WHERE s.expires_at > now()
$$;

-- Whoever held a sign-in could have made CI tokens with it, so those end too.
CREATE FUNCTION auth.revoke_session(session uuid) RETURNS void SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  me uuid := (auth.person()).user_id;
BEGIN
  DELETE FROM auth.sessions WHERE user_id = me AND session IN (id, made_in);
  IF NOT FOUND THEN PERFORM auth.refuse('not_found', 'there is no such sign-in'); END IF;
END $$;

-- Without a `key`, the identity provider must just have vouched for this session.
CREATE FUNCTION auth.reauthenticate(key bytea, code text, source text, action text, new_grant text) RETURNS text
SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  session auth.sessions := auth.person();
  outcome text;
BEGIN
  IF key IS NULL THEN
    PERFORM FROM auth.sessions WHERE id = session.id AND vouched_until > now() FOR UPDATE;
    outcome := CASE WHEN FOUND THEN 'ok' ELSE 'reauthentication_required' END;
  ELSE
    outcome := auth.prove((SELECT email FROM team.users WHERE id = session.user_id), key, source);
  END IF;
  IF outcome = 'ok' THEN outcome := auth.prove_code(session.user_id, code); END IF;
  IF outcome = 'ok' THEN
    UPDATE auth.sessions SET vouched_until = NULL WHERE id = session.id;
    INSERT INTO auth.grants VALUES (auth.hash(new_grant), session.id, action, now() + interval '5 minutes');
  END IF;
  RETURN outcome;
END $$;

CREATE FUNCTION auth.consume(given text, wanted text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM auth.grants
  WHERE hash = auth.hash(given) AND action = wanted AND expires_at > now() AND session_id = (SELECT id FROM auth.person());
  IF NOT FOUND THEN
    PERFORM auth.refuse('reauthentication_required', format('this needs a fresh grant for %s', wanted));
  END IF;
END $$;

CREATE FUNCTION auth.change_password(given_grant text, new_salt bytea, key bytea) RETURNS void
SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  session auth.sessions := auth.person();
BEGIN
  PERFORM auth.consume(given_grant, 'change_password');
  UPDATE auth.passwords SET salt = new_salt, verifier = sha256(key), epoch = epoch + 1
  WHERE user_id = session.user_id RETURNING epoch INTO session.epoch;
  UPDATE auth.sessions SET epoch = session.epoch WHERE id = session.id;
  DELETE FROM auth.grants WHERE session_id = session.id;
  DELETE FROM auth.resets WHERE user_id = session.user_id;
  DELETE FROM auth.sessions WHERE user_id = session.user_id AND id <> session.id;
END $$;

CREATE FUNCTION auth.is_reset(given text) RETURNS boolean STABLE SECURITY DEFINER
RETURN EXISTS (SELECT FROM auth.resets WHERE hash = auth.hash(given) AND expires_at > now());

-- The link came by mail or from the operator, and it ends all that an earlier holder of the account had.
-- So it verifies the address. It signs nobody in, and the second step stays.
CREATE FUNCTION auth.reset_password(given text, new_salt bytea, key bytea) RETURNS text SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  me uuid;
BEGIN
  DELETE FROM auth.resets WHERE hash = auth.hash(given) AND expires_at > now() RETURNING user_id INTO me;
  IF NOT FOUND THEN RETURN 'not_found'; END IF;
  UPDATE auth.passwords SET salt = new_salt, verifier = sha256(key), epoch = epoch + 1 WHERE user_id = me;
  UPDATE team.users SET is_verified = true WHERE id = me;
  DELETE FROM auth.resets WHERE user_id = me;
  DELETE FROM auth.sessions WHERE user_id = me;
  RETURN 'ok';
END $$;

-- The device flow of RFC 8628. Its outcomes are that document's words.
CREATE FUNCTION auth.start_device(device text, code text, name text, source text) RETURNS text
SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN
  IF NOT auth.attempt('devices from ' || source, 200) THEN RETURN 'rate_limited'; END IF;
  INSERT INTO auth.device_codes (device_code, user_code, name, expires_at)
  VALUES (auth.hash(device), auth.hash(code), name, now() + interval '10 minutes');
  RETURN 'ok';
END $$;

-- With `approves` NULL it only looks. Only a browser can approve, or a stolen access token could
-- turn itself into a lasting sign-in.
CREATE FUNCTION auth.decide_device(code text, approves boolean, OUT outcome text, OUT device text)
SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  session auth.sessions := auth.person();
BEGIN
  IF session.kind <> 'web' THEN PERFORM auth.refuse('forbidden', 'approve a device in the browser'); END IF;
  outcome := 'rate_limited';
  IF NOT auth.attempt('codes of ' || session.user_id, 10) THEN RETURN; END IF;
  UPDATE auth.device_codes SET approved_in = CASE WHEN approves THEN session.id END, is_denied = approves IS FALSE
  WHERE user_code = auth.hash(code) AND expires_at > now() AND approved_in IS NULL AND NOT is_denied
  RETURNING name INTO device;
  outcome := CASE WHEN FOUND THEN 'ok' ELSE 'not_found' END;
  IF outcome = 'ok' THEN PERFORM auth.forgive('codes of ' || session.user_id); END IF;
END $$;

CREATE FUNCTION auth.rotate(session uuid, next text, token text) RETURNS void LANGUAGE sql AS $$
  UPDATE auth.sessions SET rotating = auth.hash(next), believed_until = NULL, expires_at = now() + interval '90 days'
  WHERE id = session;
  INSERT INTO auth.tokens VALUES (auth.hash(token), session, now() + interval '15 minutes');
$$;

CREATE FUNCTION auth.redeem_device(device text, new_family text, next text, token text) RETURNS text
SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  code auth.device_codes;
  session uuid;
BEGIN
  SELECT * INTO code FROM auth.device_codes WHERE device_code = auth.hash(device) FOR UPDATE;
  IF NOT FOUND THEN RETURN 'invalid_grant'; END IF;
  IF code.expires_at < now() THEN RETURN 'expired_token'; END IF;
  IF code.is_denied THEN RETURN 'access_denied'; END IF;
  IF code.approved_in IS NULL THEN
    UPDATE auth.device_codes SET polled_at = now() WHERE device_code = code.device_code;
    RETURN CASE WHEN code.polled_at > now() - interval '0.5 seconds' THEN 'slow_down' ELSE 'authorization_pending' END;
  END IF;
  DELETE FROM auth.device_codes WHERE device_code = code.device_code;
  INSERT INTO auth.sessions (user_id, epoch, kind, name, family, expires_at)
  SELECT user_id, epoch, 'device', code.name, auth.hash(new_family), now() FROM auth.sessions WHERE id = code.approved_in
  RETURNING id INTO STRICT session;
  PERFORM auth.rotate(session, next, token);
  RETURN 'ok';
END $$;

-- The token before the current one is forgiven for a moment, since a reply can be lost, and at any
-- time if the caller also knows the current one. Any other reuse means a theft, and ends the session
-- and the CI tokens that it made.
CREATE FUNCTION auth.refresh(given_family text, given text, client text, next text, token text) RETURNS text
SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  session auth.sessions;
BEGIN
  SELECT s.* INTO session FROM auth.sessions s JOIN auth.passwords p USING (user_id, epoch)
  WHERE s.family = auth.hash(given_family) AND s.expires_at > now() AND (s.client_id IS NULL OR s.client_id = client)
  FOR UPDATE OF s;
  IF NOT FOUND THEN RETURN 'invalid_grant'; END IF;
  IF session.rotating = auth.hash(given) OR session.believed_until > now() THEN
    UPDATE auth.sessions SET previous = auth.hash(given), rotated_at = now() WHERE id = session.id;
  ELSIF (session.previous = auth.hash(given)
      AND (session.rotating = auth.hash(next) OR session.rotated_at > now() - interval '10 seconds')) IS NOT TRUE THEN
    DELETE FROM auth.sessions WHERE user_id = session.user_id AND session.id IN (id, made_in);
    RETURN 'invalid_grant';
  END IF;
  PERFORM auth.rotate(session.id, next, token);
  RETURN 'ok';
END $$;

GRANT EXECUTE ON FUNCTION auth.schema_version, auth.has_accounts, auth.is_signed_in, auth.uid, auth.generation,
  auth.salt, auth.sign_in, auth.sign_out, auth.reauthenticate, auth.change_password, auth.reset_password, auth.start_device,
  auth.decide_device, auth.redeem_device, auth.refresh, auth.own_sessions, auth.revoke_session, auth.is_reset TO pathrule_app;
