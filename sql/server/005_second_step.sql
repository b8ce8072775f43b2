-- The second step of signing in: a code of RFC 6238, or a recovery code. It is checked here, so that no
-- handler can skip it, and the secret cannot be read once it is in use.

-- Only a code of a step after `last_step` counts, so none works twice.
CREATE TABLE auth.authenticators (
  user_id uuid PRIMARY KEY REFERENCES team.users ON DELETE CASCADE,
  secret bytea NOT NULL,
  last_step bigint NOT NULL
);

CREATE TABLE auth.recovery_codes (
  user_id uuid REFERENCES auth.authenticators ON DELETE CASCADE,
  hash bytea,
  PRIMARY KEY (user_id, hash)
);

-- A secret that is shown, and that no code has confirmed yet.
CREATE TABLE auth.enrolments (
  session_id uuid PRIMARY KEY REFERENCES auth.sessions ON DELETE CASCADE,
  secret bytea NOT NULL,
  expires_at timestamptz NOT NULL
);

-- A sign-in that has passed its first step. It gives access to nothing.
CREATE TABLE auth.challenges (
  hash bytea PRIMARY KEY,
  user_id uuid NOT NULL REFERENCES team.users ON DELETE CASCADE,
  epoch int NOT NULL,
  browser text NOT NULL,
  expires_at timestamptz NOT NULL
);

-- The database may have had pgcrypto before, in any schema.
DO $$
BEGIN
  EXECUTE format('CREATE FUNCTION auth.hmac_sha1(message bytea, key bytea) RETURNS bytea IMMUTABLE RETURN %s.hmac(message, key, ''sha1'')',
    (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'pgcrypto'));
END $$;

CREATE FUNCTION auth.code_at(secret bytea, step bigint) RETURNS text IMMUTABLE LANGUAGE sql AS $$
  SELECT lpad(((('x' || encode(substr(mac, (get_byte(mac, 19) & 15) + 1, 4), 'hex'))::bit(32)::int & 2147483647) % 1000000)::text, 6, '0')
  FROM auth.hmac_sha1(int8send(step), secret) mac
$$;

CREATE FUNCTION auth.current_step() RETURNS bigint STABLE
RETURN floor(extract(epoch FROM now()) / 30)::bigint;

-- One step either way allows for a phone's clock.
CREATE FUNCTION auth.step_of(secret bytea, code text, after bigint) RETURNS bigint STABLE LANGUAGE sql AS $$
  SELECT max(step) FROM generate_series(auth.current_step() - 1, auth.current_step() + 1) step
  WHERE step > after AND auth.code_at(secret, step) = code
$$;

-- 'ok' for an account that has no second step.
CREATE FUNCTION auth.prove_code(me uuid, code text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  own auth.authenticators;
  step bigint;
BEGIN
  SELECT * INTO own FROM auth.authenticators WHERE user_id = me FOR UPDATE;
  IF NOT FOUND THEN RETURN 'ok'; END IF;
  IF code = '' THEN RETURN 'code_required'; END IF;
  IF NOT auth.attempt('second step of ' || me, 10) THEN RETURN 'rate_limited'; END IF;
  step := auth.step_of(own.secret, code, own.last_step);
  IF step IS NULL THEN
    DELETE FROM auth.recovery_codes WHERE user_id = me AND hash = auth.hash(me || code);
    IF NOT FOUND THEN RETURN 'wrong_code'; END IF;
  ELSE
    UPDATE auth.authenticators SET last_step = step WHERE user_id = me;
  END IF;
  PERFORM auth.forgive('second step of ' || me);
  RETURN 'ok';
END $$;

CREATE FUNCTION auth.open_browser_session(me uuid, at_epoch int, browser text, token text) RETURNS void LANGUAGE sql AS $$
  WITH session AS (
    INSERT INTO auth.sessions (user_id, epoch, kind, name, expires_at) VALUES (me, at_epoch, 'web', browser, now() + interval '12 hours')
    RETURNING id, expires_at)
  INSERT INTO auth.tokens SELECT auth.hash(token), id, expires_at FROM session
$$;

-- Every way of signing in ends here. After 'code_required', `token` stands for a challenge and not a session.
CREATE FUNCTION auth.let_in(me uuid, browser text, token text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  at_epoch int := (SELECT epoch FROM auth.passwords WHERE user_id = me);
BEGIN
  IF EXISTS (SELECT FROM auth.authenticators WHERE user_id = me) THEN
    INSERT INTO auth.challenges VALUES (auth.hash(token), me, at_epoch, browser, now() + interval '10 minutes');
    RETURN 'code_required';
  END IF;
  PERFORM auth.open_browser_session(me, at_epoch, browser, token);
  RETURN 'ok';
END $$;

CREATE FUNCTION auth.answer_challenge(given text, code text, token text) RETURNS text SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  challenge auth.challenges;
  outcome text;
BEGIN
  SELECT c.* INTO challenge FROM auth.challenges c JOIN auth.passwords USING (user_id, epoch)
  WHERE hash = auth.hash(given) AND expires_at > now() FOR UPDATE OF c;
  IF NOT FOUND THEN RETURN 'unauthenticated'; END IF;
  outcome := auth.prove_code(challenge.user_id, code);
  IF outcome = 'ok' THEN
    DELETE FROM auth.challenges WHERE hash = challenge.hash;
    PERFORM auth.open_browser_session(challenge.user_id, challenge.epoch, challenge.browser, token);
  END IF;
  RETURN outcome;
END $$;

CREATE FUNCTION auth.begin_enrolment(given_grant text, new_secret bytea) RETURNS void SECURITY DEFINER LANGUAGE sql AS $$
  SELECT auth.consume(given_grant, 'change_second_step');
  INSERT INTO auth.enrolments SELECT id, new_secret, now() + interval '15 minutes' FROM auth.person()
  ON CONFLICT (session_id) DO UPDATE SET secret = excluded.secret, expires_at = excluded.expires_at;
$$;

CREATE FUNCTION auth.enrolment() RETURNS bytea SECURITY DEFINER LANGUAGE sql AS $$
  SELECT secret FROM auth.enrolments WHERE session_id = (SELECT id FROM auth.person()) AND expires_at > now()
$$;

CREATE FUNCTION auth.keep_recovery_codes(me uuid, codes text[]) RETURNS void LANGUAGE sql AS $$
  DELETE FROM auth.recovery_codes WHERE user_id = me;
  INSERT INTO auth.recovery_codes SELECT me, auth.hash(me || unnest(codes));
$$;

-- It replaces an earlier authenticator, and signs the account's other browsers out.
CREATE FUNCTION auth.finish_enrolment(code text, recovery text[]) RETURNS text SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  session auth.sessions := auth.person();
  shown bytea := auth.enrolment();
  step bigint := auth.step_of(shown, code, 0);
BEGIN
  IF shown IS NULL THEN RETURN 'reauthentication_required'; END IF;
  IF step IS NULL THEN RETURN 'wrong_code'; END IF;
  INSERT INTO auth.authenticators VALUES (session.user_id, shown, step)
  ON CONFLICT (user_id) DO UPDATE SET secret = shown, last_step = step;
  PERFORM auth.keep_recovery_codes(session.user_id, recovery);
  DELETE FROM auth.enrolments WHERE session_id = session.id;
  DELETE FROM auth.sessions WHERE user_id = session.user_id AND kind = 'web' AND id <> session.id;
  RETURN 'ok';
END $$;

CREATE FUNCTION auth.renew_recovery_codes(given_grant text, recovery text[]) RETURNS void SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN
  PERFORM auth.consume(given_grant, 'change_second_step');
  IF NOT EXISTS (SELECT FROM auth.authenticators WHERE user_id = (auth.person()).user_id) THEN
    PERFORM auth.refuse('conflict', 'two-step sign-in is off');
  END IF;
  PERFORM auth.keep_recovery_codes(auth.uid(), recovery);
END $$;

CREATE FUNCTION auth.remove_authenticator(given_grant text) RETURNS void SECURITY DEFINER LANGUAGE sql AS $$
  SELECT auth.consume(given_grant, 'change_second_step');
  DELETE FROM auth.authenticators WHERE user_id = (SELECT user_id FROM auth.person());
$$;

GRANT EXECUTE ON FUNCTION auth.answer_challenge, auth.begin_enrolment, auth.enrolment, auth.finish_enrolment,
  auth.renew_recovery_codes, auth.remove_authenticator TO pathrule_app;
