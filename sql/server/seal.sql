-- Runs after the migrations, so that none can forget these.
--
-- The serving role reads through policies and has no right to write. It changes things only through
-- SECURITY DEFINER functions, each of which checks the request's token or another proof.

DO $$
DECLARE
  object text;
BEGIN
  FOR object IN SELECT oid::regclass FROM pg_class
    WHERE relkind = 'r' AND relnamespace IN ('auth'::regnamespace, 'team'::regnamespace) AND NOT relforcerowsecurity
  LOOP
    EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY', object);
    EXECUTE format('DROP POLICY IF EXISTS functions ON %s', object);
    EXECUTE format('CREATE POLICY functions ON %s TO pathrule_owner USING (true)', object);
  END LOOP;
  FOR object IN SELECT oid::regprocedure FROM pg_proc WHERE prosecdef AND proowner = 'pathrule_owner'::regrole LOOP
    EXECUTE format('ALTER FUNCTION %s SET search_path = pg_catalog, pg_temp', object);
  END LOOP;
END $$;

REVOKE ALL ON ALL FUNCTIONS IN SCHEMA auth, team FROM PUBLIC;
