-- Organisations and their members. What the caller may not see is "not found", whether or not it exists.

CREATE TYPE team.role AS ENUM ('viewer', 'member', 'admin', 'owner');

CREATE TABLE team.orgs (
  id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  name text NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE team.members (
  org_id uuid REFERENCES team.orgs ON DELETE CASCADE,
  user_id uuid REFERENCES team.users ON DELETE CASCADE,
  role team.role NOT NULL,
  PRIMARY KEY (org_id, user_id)
);
CREATE INDEX ON team.members (user_id);
CREATE UNIQUE INDEX one_owner ON team.members (org_id) WHERE role = 'owner';

CREATE TABLE team.invitations (
  org_id uuid NOT NULL,
  email text NOT NULL,
  role team.role NOT NULL CHECK (role <> 'owner'),
  hash bytea NOT NULL UNIQUE,
  invited_by uuid NOT NULL,
  expires_at timestamptz NOT NULL,
  PRIMARY KEY (org_id, email),
  FOREIGN KEY (org_id, invited_by) REFERENCES team.members ON DELETE CASCADE
);

-- The operator's invitations, each to found an organisation. No function makes one. `email` is set once
-- the link has made an account through the identity provider, so that it makes no other.
CREATE TABLE auth.foundings (
  hash bytea PRIMARY KEY,
  email text,
  expires_at timestamptz NOT NULL DEFAULT now() + interval '7 days'
);

CREATE FUNCTION auth.orgs(at_least team.role) RETURNS uuid[] STABLE SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN
  RETURN ARRAY(SELECT org_id FROM team.members JOIN auth.caller() c USING (user_id)
    WHERE c.kind IN ('web', 'device') AND role >= at_least);
END $$;

-- A helper is called in a subquery, so that it runs once a statement and not once a row.
CREATE POLICY members ON team.orgs FOR SELECT TO pathrule_app USING (id = ANY ((SELECT auth.orgs('viewer'))::uuid[]));
CREATE POLICY members ON team.members FOR SELECT TO pathrule_app USING (org_id = ANY ((SELECT auth.orgs('viewer'))::uuid[]));
CREATE POLICY admins ON team.invitations FOR SELECT TO pathrule_app USING (org_id = ANY ((SELECT auth.orgs('admin'))::uuid[]));
CREATE POLICY colleagues ON team.users FOR SELECT TO pathrule_app
USING (id = (SELECT auth.uid()) OR id IN (SELECT user_id FROM team.members));
GRANT SELECT ON team.users, team.orgs, team.members TO pathrule_app;
GRANT SELECT (org_id, email, role, expires_at) ON team.invitations TO pathrule_app;

CREATE FUNCTION auth.require(role team.role, at_least team.role) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF role < at_least THEN
    PERFORM auth.refuse('forbidden', format('this needs the role %s, and yours is %s', at_least, role));
  END IF;
END $$;

-- Changes to one organisation's members take turns, so that none rests on a role that has just gone.
CREATE FUNCTION auth.role_in(org uuid, at_least team.role) RETURNS team.role LANGUAGE plpgsql AS $$
DECLARE
  me uuid := (auth.person()).user_id;
  own team.role;
BEGIN
  PERFORM FROM team.orgs WHERE id = org AND id = ANY (auth.orgs('viewer')) FOR NO KEY UPDATE;
  SELECT role INTO own FROM team.members WHERE org_id = org AND user_id = me;
  IF NOT FOUND THEN PERFORM auth.refuse('not_found', 'there is no such organisation, or you are not in it'); END IF;
  PERFORM auth.require(own, at_least);
  RETURN own;
END $$;

CREATE FUNCTION auth.member(org uuid, address text) RETURNS team.members LANGUAGE plpgsql AS $$
DECLARE
  member team.members;
BEGIN
  SELECT m.* INTO member FROM team.members m JOIN team.users u ON u.id = m.user_id WHERE org_id = org AND email = address;
  IF NOT FOUND THEN PERFORM auth.refuse('not_found', format('%s is not a member', address)); END IF;
  RETURN member;
END $$;

CREATE FUNCTION auth.outrank(own team.role, other team.role) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF other = 'owner' THEN
    PERFORM auth.refuse('forbidden', 'the owner changes only by a transfer of the organisation');
  ELSIF other >= own THEN
    PERFORM auth.refuse('forbidden', 'only the owner can add, change or remove an admin');
  END IF;
END $$;

CREATE FUNCTION auth.found(owner uuid, org_name text) RETURNS uuid LANGUAGE sql AS $$
  WITH org AS (INSERT INTO team.orgs (name) VALUES (org_name) RETURNING id)
  INSERT INTO team.members SELECT id, owner, 'owner' FROM org RETURNING org_id
$$;

CREATE FUNCTION team.create_org(org_name text) RETURNS uuid SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  me uuid := (auth.person()).user_id;
BEGIN
  IF EXISTS (SELECT FROM team.orgs WHERE id = ANY (auth.orgs('viewer')) AND lower(name) = lower(org_name)) THEN
    PERFORM auth.refuse('conflict', format('you are already in an organisation named %s', org_name));
  END IF;
  RETURN auth.found(me, org_name);
END $$;

CREATE FUNCTION team.rename_org(org uuid, org_name text) RETURNS void SECURITY DEFINER LANGUAGE sql AS $$
  SELECT auth.role_in(org, 'admin');
  UPDATE team.orgs SET name = org_name WHERE id = org;
$$;

CREATE FUNCTION team.delete_org(org uuid, given_grant text) RETURNS void SECURITY DEFINER LANGUAGE sql AS $$
  SELECT auth.role_in(org, 'owner');
  SELECT auth.consume(given_grant, 'delete_org');
  DELETE FROM team.orgs WHERE id = org;
$$;

CREATE FUNCTION team.invite(org uuid, address text, new_role team.role, token text, given_grant text) RETURNS timestamptz
SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  own team.role := auth.role_in(org, 'admin');
  ends timestamptz := now() + interval '7 days';
BEGIN
  PERFORM auth.outrank(own, new_role);
  IF new_role = 'admin' THEN PERFORM auth.consume(given_grant, 'change_role'); END IF;
  IF EXISTS (SELECT FROM team.members JOIN team.users u ON u.id = user_id WHERE org_id = org AND email = address) THEN
    PERFORM auth.refuse('conflict', format('%s is already a member', address));
  END IF;
  DELETE FROM team.invitations WHERE org_id = org AND email = address;
  PERFORM auth.ensure_room(org, 'seats', (auth.plan_of(org)).seats, (auth.use_of(org)).seats);
  -- Each may be sent by mail.
  IF NOT auth.attempt('invitations of ' || auth.uid(), 500) THEN
    PERFORM auth.refuse('rate_limited', 'too many invitations; wait 15 minutes');
  END IF;
  INSERT INTO team.invitations VALUES (org, address, new_role, auth.hash(token), auth.uid(), ends);
  RETURN ends;
END $$;

-- `org` is NULL for an invitation to found an organisation.
CREATE FUNCTION auth.invitation(token text) RETURNS TABLE (org uuid, org_name text, email text, role team.role)
STABLE SECURITY DEFINER LANGUAGE sql AS $$
  SELECT o.id, o.name, i.email, i.role FROM team.invitations i JOIN team.orgs o ON o.id = i.org_id
  WHERE i.hash = auth.hash(token) AND i.expires_at > now()
  UNION ALL
  SELECT NULL, NULL, email, 'owner' FROM auth.foundings WHERE hash = auth.hash(token) AND expires_at > now()
$$;

-- Uses the invitation up, and gives the organisation. Its row is locked first, as for any change of members.
CREATE FUNCTION auth.admit(me uuid, given text, org_name text) RETURNS uuid LANGUAGE plpgsql AS $$
DECLARE
  address text := (SELECT email FROM team.users WHERE id = me);
  invitation team.invitations;
BEGIN
  DELETE FROM auth.foundings WHERE hash = auth.hash(given) AND expires_at > now() AND coalesce(email, address) = address;
  IF FOUND THEN RETURN auth.found(me, org_name); END IF;
  PERFORM FROM team.orgs WHERE id = (SELECT org FROM auth.invitation(given)) FOR NO KEY UPDATE;
  DELETE FROM team.invitations WHERE hash = auth.hash(given) AND expires_at > now() AND email = address RETURNING * INTO invitation;
  IF NOT FOUND THEN PERFORM auth.refuse('not_found', 'this invitation is for someone else, was used, or has expired'); END IF;
  PERFORM auth.ensure_room(invitation.org_id, 'seats', (auth.plan_of(invitation.org_id)).seats,
    (SELECT count(*) FROM team.members WHERE org_id = invitation.org_id));
  INSERT INTO team.members VALUES (invitation.org_id, me, invitation.role) ON CONFLICT DO NOTHING;
  UPDATE team.overrides SET user_id = me, invitee = NULL WHERE org_id = invitation.org_id AND invitee = address;
  RETURN invitation.org_id;
END $$;

CREATE FUNCTION team.join_org(given text, org_name text) RETURNS uuid SECURITY DEFINER LANGUAGE sql AS $$
  SELECT auth.admit((auth.person()).user_id, given, org_name)
$$;

-- An invitation makes an account. Into one that exists it leads only with that account's password, and
-- it stays open if a second step has to follow.
CREATE FUNCTION auth.accept_invitation(given text, address text, key bytea, org_name text, source text, browser text, token text)
RETURNS text SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  me uuid;
  new_salt bytea;
  outcome text;
BEGIN
  PERFORM pg_advisory_xact_lock(hashtext('pathrule account'), hashtext(address));
  IF NOT EXISTS (SELECT FROM auth.invitation(given) WHERE coalesce(email, address) = address) THEN RETURN 'not_found'; END IF;
  SELECT id INTO me FROM team.users WHERE email = address;
  IF FOUND THEN
    outcome := auth.prove(address, key, source);
    IF outcome <> 'ok' THEN RETURN outcome; END IF;
  ELSE
    new_salt := auth.salt(address, source);
    INSERT INTO team.users (email) VALUES (address) RETURNING id INTO me;
    INSERT INTO auth.passwords VALUES (me, new_salt, sha256(key));
  END IF;
  outcome := auth.let_in(me, browser, token);
  IF outcome = 'ok' THEN PERFORM auth.admit(me, given, org_name); END IF;
  RETURN outcome;
END $$;

CREATE FUNCTION team.set_role(org uuid, address text, new_role team.role, given_grant text) RETURNS void
SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  own team.role := auth.role_in(org, 'admin');
  member team.members := auth.member(org, address);
BEGIN
  PERFORM auth.outrank(own, greatest(member.role, new_role));
  PERFORM auth.consume(given_grant, 'change_role');
  UPDATE team.members SET role = new_role WHERE org_id = org AND user_id = member.user_id;
  DELETE FROM team.invitations WHERE org_id = org AND invited_by = member.user_id AND new_role < 'admin';
END $$;

CREATE FUNCTION team.transfer_org(org uuid, address text, given_grant text) RETURNS void
SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  heir uuid;
BEGIN
  PERFORM auth.role_in(org, 'owner');
  heir := (auth.member(org, address)).user_id;
  PERFORM auth.consume(given_grant, 'transfer_ownership');
  DELETE FROM team.invitations WHERE org_id = org AND role = 'admin';
  UPDATE team.members SET role = 'admin' WHERE org_id = org AND role = 'owner';
  UPDATE team.members SET role = 'owner' WHERE org_id = org AND user_id = heir;
END $$;

-- Also takes back an invitation. Anyone but the owner can remove themselves.
CREATE FUNCTION team.remove_member(org uuid, address text) RETURNS void SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  own team.role := auth.role_in(org, 'viewer');
  member team.members;
BEGIN
  DELETE FROM team.invitations WHERE org_id = org AND email = address AND role < own AND own >= 'admin';
  IF FOUND THEN
    DELETE FROM team.overrides WHERE org_id = org AND invitee = address;
    RETURN;
  END IF;
  member := auth.member(org, address);
  IF member.user_id <> auth.uid() OR own = 'owner' THEN
    PERFORM auth.require(own, 'admin');
    PERFORM auth.outrank(own, member.role);
  END IF;
  DELETE FROM team.members WHERE org_id = org AND user_id = member.user_id;
END $$;

-- An organisation that has nobody else goes with its owner.
CREATE FUNCTION auth.delete_account(given_grant text) RETURNS void SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  me uuid := (auth.person()).user_id;
  shared text;
BEGIN
  PERFORM auth.consume(given_grant, 'delete_account');
  PERFORM FROM team.orgs WHERE id = ANY (auth.orgs('viewer')) ORDER BY id FOR UPDATE;
  SELECT name INTO shared FROM team.orgs o JOIN team.members m ON m.org_id = o.id
  WHERE o.id = ANY (auth.orgs('owner')) AND m.user_id <> me;
  IF FOUND THEN
    PERFORM auth.refuse('conflict', format('you own %s, which has other members; transfer it first', shared));
  END IF;
  DELETE FROM team.orgs WHERE id = ANY (auth.orgs('owner'));
  DELETE FROM team.users WHERE id = me;
END $$;

GRANT EXECUTE ON FUNCTION auth.orgs, auth.invitation, auth.accept_invitation, auth.delete_account, team.create_org,
  team.rename_org, team.delete_org, team.join_org, team.invite, team.set_role, team.transfer_org, team.remove_member TO pathrule_app;
