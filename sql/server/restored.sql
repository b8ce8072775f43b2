-- Runs after a backup is loaded. What was meant for one use may have been used since.

UPDATE auth.server SET generation = gen_random_uuid();
DELETE FROM auth.grants;
DELETE FROM auth.device_codes;
DELETE FROM auth.foundings;
DELETE FROM auth.resets;
DELETE FROM team.invitations;
DELETE FROM auth.challenges;
DELETE FROM auth.sessions WHERE kind IN ('web', 'client');
UPDATE auth.authenticators SET last_step = auth.current_step();
-- A device's refresh token has rotated since, so the next one of its family is believed, once.
UPDATE auth.sessions SET believed_until = now() + interval '7 days' WHERE kind = 'device';
DELETE FROM auth.tokens t USING auth.sessions s WHERE s.id = t.session_id AND s.kind = 'device';
UPDATE team.signal_consents SET stamp = gen_random_uuid(), deaf_at = now();
NOTIFY pathrule;
