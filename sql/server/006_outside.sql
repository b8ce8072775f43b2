-- Signing in by OpenID Connect, and resetting a password by mail. Postgres cannot check that evidence, so
-- these functions belong to a login of their own, `pathrule_outside`, which can do nothing else.

CREATE TABLE auth.identities (
  issuer text,
  subject text,
  user_id uuid NOT NULL REFERENCES team.users ON DELETE CASCADE,
  PRIMARY KEY (issuer, subject),
  UNIQUE (user_id, issuer)
);

-- `address` is NULL unless the provider has verified it. Anyone who can invite can have made a password
-- account under another's address, so an unverified one is never linked.
CREATE FUNCTION auth.sign_in_from_outside(provider text, person text, address text, invited_by text, browser text, token text)
RETURNS text SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  me team.users;
BEGIN
  PERFORM pg_advisory_xact_lock(hashtext('pathrule account'), hashtext(address));
  SELECT u.* INTO me FROM auth.identities JOIN team.users u ON u.id = user_id WHERE (issuer, subject) = (provider, person);
  IF FOUND THEN RETURN auth.let_in(me.id, browser, token); END IF;
  IF address IS NULL THEN RETURN 'unverified_identity'; END IF;
  SELECT * INTO me FROM team.users WHERE email = address;
  IF NOT FOUND THEN
    UPDATE auth.foundings SET email = address WHERE hash = auth.hash(invited_by) AND email IS NULL;
    IF NOT EXISTS (SELECT FROM auth.invitation(invited_by) WHERE email = address) THEN RETURN 'not_invited'; END IF;
    INSERT INTO team.users (email, is_verified) VALUES (address, true) RETURNING * INTO me;
    INSERT INTO auth.passwords (user_id, salt) VALUES (me.id, auth.decoy_salt(address));
  ELSIF NOT me.is_verified THEN
    RETURN 'unverified_account';
  END IF;
  -- A provider can give an address to someone new, who must not get the earlier holder's account.
  INSERT INTO auth.identities VALUES (provider, person, me.id) ON CONFLICT DO NOTHING;
  IF NOT FOUND THEN RETURN 'other_identity'; END IF;
  RETURN auth.let_in(me.id, browser, token);
END $$;

-- The person has just signed in at the provider again, which stands for the password, once.
CREATE FUNCTION auth.vouch(provider text, person text) RETURNS text SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN
  UPDATE auth.sessions s SET vouched_until = now() + interval '5 minutes' FROM auth.identities i
  WHERE s.id = (SELECT id FROM auth.person()) AND (i.issuer, i.subject, i.user_id) = (provider, person, s.user_id);
  RETURN CASE WHEN FOUND THEN 'ok' ELSE 'other_identity' END;
END $$;

-- 'not_found' also for an account that has no password, so that mail is no way around its provider.
CREATE FUNCTION auth.request_reset(address text, link text, source text) RETURNS text SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN
  IF NOT auth.attempt('resets from ' || source, 30) THEN RETURN 'rate_limited'; END IF;
  IF NOT auth.attempt('resets for ' || address, 3) THEN RETURN 'rate_limited'; END IF;
  INSERT INTO auth.resets SELECT user_id, auth.hash(link), now() + interval '1 hour'
  FROM auth.passwords JOIN team.users ON id = user_id WHERE email = address AND verifier IS NOT NULL;
  RETURN CASE WHEN FOUND THEN 'ok' ELSE 'not_found' END;
END $$;

-- How the caller's account can prove itself.
CREATE FUNCTION auth.security() RETURNS json SECURITY DEFINER LANGUAGE sql AS $$
  SELECT json_build_object(
    'has_password', verifier IS NOT NULL,
    'is_verified', (SELECT is_verified FROM team.users WHERE id = own.user_id),
    'is_vouched', coalesce(own.vouched_until > now(), false),
    'providers', ARRAY(SELECT issuer FROM auth.identities WHERE user_id = own.user_id),
    'has_second_step', EXISTS (SELECT FROM auth.authenticators WHERE user_id = own.user_id),
    'recovery_codes', (SELECT count(*) FROM auth.recovery_codes WHERE user_id = own.user_id))
  FROM auth.person() own JOIN auth.passwords USING (user_id)
$$;

GRANT EXECUTE ON FUNCTION auth.security TO pathrule_app;
GRANT EXECUTE ON FUNCTION auth.schema_version, auth.has_accounts, auth.is_signed_in, auth.sign_in_from_outside, auth.vouch,
  auth.request_reset TO pathrule_outside;
