-- Runs before the migrations, every time, as the operator's role.
-- `pathrule_owner` owns everything and cannot log in. `pathrule_app` serves, and owns nothing.
-- `pathrule_outside` cannot log in until the operator gives it a password.

DO $$
DECLARE
  role record;
  crypto regnamespace;
BEGIN
  FOR role IN SELECT * FROM (VALUES ('pathrule_owner', 'NOLOGIN'), ('pathrule_app', 'LOGIN'), ('pathrule_outside', 'NOLOGIN'))
    AS r (name, login) WHERE name NOT IN (SELECT rolname FROM pg_roles)
  LOOP
    BEGIN
      EXECUTE format('CREATE ROLE %I %s', role.name, role.login);
    -- Roles belong to the cluster, so a migration of another database may be first.
    EXCEPTION WHEN duplicate_object OR unique_violation THEN NULL;
    END;
  END LOOP;
  IF NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user) THEN
    BEGIN
      SET LOCAL ROLE pathrule_owner;
      RESET ROLE;
    EXCEPTION WHEN insufficient_privilege THEN
      GRANT pathrule_owner TO CURRENT_USER;
    END;
  END IF;
  BEGIN
    -- A log of statements would hold tokens. Only a superuser can set this.
    EXECUTE format('ALTER ROLE pathrule_app IN DATABASE %I SET log_parameter_max_length = 0', current_database());
    EXECUTE format('ALTER ROLE pathrule_outside IN DATABASE %I SET log_parameter_max_length = 0', current_database());
  EXCEPTION WHEN insufficient_privilege THEN NULL;
  END;
  -- An object that injected SQL made would outlive its request, on a pooled connection.
  EXECUTE format('REVOKE TEMPORARY, CREATE ON DATABASE %I FROM PUBLIC', current_database());
  EXECUTE format('GRANT CONNECT ON DATABASE %I TO pathrule_app, pathrule_outside', current_database());
  IF to_regnamespace('public') IS NOT NULL THEN
    REVOKE CREATE ON SCHEMA public FROM PUBLIC;
  END IF;
  IF EXISTS (SELECT FROM pg_namespace WHERE nspname IN ('auth', 'team') AND nspowner <> 'pathrule_owner'::regrole) THEN
    RAISE 'another program has the schema auth or team in this database; give Pathrule a database of its own';
  END IF;
  -- For the HMAC of one-time codes. A database's owner may add this extension.
  IF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'pgcrypto') THEN
    IF NOT EXISTS (SELECT FROM pg_available_extensions WHERE name = 'pgcrypto') THEN
      RAISE 'Postgres lacks pgcrypto; install its contrib package, such as postgresql-contrib';
    END IF;
    CREATE SCHEMA IF NOT EXISTS pathrule_crypto;
    CREATE EXTENSION pgcrypto SCHEMA pathrule_crypto;
  END IF;
  crypto := (SELECT extnamespace FROM pg_extension WHERE extname = 'pgcrypto');
  IF NOT has_schema_privilege('pathrule_owner', crypto::oid, 'USAGE') THEN
    EXECUTE format('GRANT USAGE ON SCHEMA %s TO pathrule_owner', crypto);
  END IF;
END $$;

-- `team` has what members can read. `auth` has what proves who they are, and the policies' helpers.
CREATE SCHEMA IF NOT EXISTS auth AUTHORIZATION pathrule_owner;
CREATE SCHEMA IF NOT EXISTS team AUTHORIZATION pathrule_owner;
SET LOCAL ROLE pathrule_owner;
GRANT USAGE ON SCHEMA auth, team TO pathrule_app;
GRANT USAGE ON SCHEMA auth TO pathrule_outside;
CREATE TABLE IF NOT EXISTS auth.migrations (version int PRIMARY KEY, checksum text NOT NULL);
