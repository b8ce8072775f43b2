-- Limits on what an organisation can add. Being over one refuses more of that thing, and touches nothing else.

-- The operator's. No function changes one. A limit that is NULL is none. An owner can choose a plan that `is_offered`.
CREATE TABLE auth.plans (
  name text PRIMARY KEY,
  seats bigint CHECK (seats > 0),
  workspaces bigint CHECK (workspaces >= 0),
  items bigint CHECK (items >= 0),
  is_offered boolean NOT NULL DEFAULT false,
  is_default boolean NOT NULL DEFAULT false,
  EXCLUDE (is_default WITH =) WHERE (is_default) DEFERRABLE
);

-- Without one of its own an organisation has the default plan, and without that no limit.
ALTER TABLE team.orgs ADD plan text REFERENCES auth.plans;

CREATE FUNCTION auth.plan_of(org uuid) RETURNS auth.plans STABLE LANGUAGE plpgsql AS $$
BEGIN
  RETURN (SELECT p FROM auth.plans p, team.orgs o WHERE o.id = org AND coalesce(p.name = o.plan, p.is_default));
END $$;

-- An open invitation holds a seat.
CREATE FUNCTION auth.use_of(org uuid, OUT seats bigint, OUT workspaces bigint, OUT items bigint) STABLE LANGUAGE sql AS $$
  SELECT (SELECT count(*) FROM team.members WHERE org_id = org)
      + (SELECT count(*) FROM team.invitations WHERE org_id = org AND expires_at > now()),
    count(*), coalesce(sum(items), 0)::bigint
  FROM team.workspaces WHERE org_id = org
$$;

-- NULL without a limit.
CREATE FUNCTION auth.room_for_items(org uuid) RETURNS bigint STABLE LANGUAGE plpgsql AS $$
DECLARE
  allowed bigint := (auth.plan_of(org)).items;
BEGIN
  RETURN CASE WHEN allowed IS NOT NULL THEN allowed - (auth.use_of(org)).items END;
END $$;

-- The caller has locked the organisation.
CREATE FUNCTION auth.ensure_room(org uuid, what text, allowed bigint, used bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF used >= allowed THEN
    PERFORM auth.refuse('over_limit', format('the plan %s has no more %s (%s of %s in use); the owner can free one, or change the plan',
      (auth.plan_of(org)).name, what, used, allowed));
  END IF;
END $$;

CREATE FUNCTION team.allowance(org uuid) RETURNS json STABLE SECURITY DEFINER LANGUAGE sql AS $$
  SELECT json_build_object('plan', CASE WHEN own.name IS NOT NULL THEN to_json(own) END, 'used', auth.use_of(org),
    'offered', ARRAY(SELECT p FROM auth.plans p WHERE is_offered ORDER BY seats, items, workspaces, name))
  FROM auth.person(), auth.plan_of(org) own WHERE org = ANY (auth.orgs('viewer'))
$$;

CREATE FUNCTION team.change_plan(org uuid, new_plan text, given_grant text) RETURNS void SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN
  PERFORM auth.role_in(org, 'owner');
  PERFORM auth.consume(given_grant, 'change_plan');
  UPDATE team.orgs SET plan = p.name FROM auth.plans p WHERE id = org AND p.name = new_plan AND is_offered;
  IF NOT FOUND THEN PERFORM auth.refuse('not_found', 'no such plan is offered'); END IF;
END $$;

GRANT EXECUTE ON FUNCTION team.allowance, team.change_plan TO pathrule_app;
