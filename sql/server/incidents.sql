-- The incidents of the workspace or the organisation $1, those that need attention first.
--
-- A fix is quiet once its release has reported, and a whole watch has gone by in which the server would have
-- heard of a recurrence. It is verified if the app has also said ten times that the code at that path worked.
SELECT i.id, w.id AS workspace_id, w.name AS workspace, kind, i.name, message, path, count, i.first_at, i.last_at, last_release,
  fixed_in, successes,
  CASE WHEN state <> 'observing' THEN state
    WHEN NOT c.is_on OR r.first_at IS NULL OR greatest(watched_since, r.first_at, c.deaf_at) + watch > now() THEN 'observing'
    WHEN successes >= 10 THEN 'verified'
    ELSE 'quiet' END AS state
FROM team.workspaces w
JOIN team.signal_consents c ON c.workspace_id = w.id
JOIN team.incidents i ON i.workspace_id = w.id
LEFT JOIN team.releases r ON (r.workspace_id, r.name) = (w.id, fixed_in)
WHERE $1 IN (w.id, w.org_id)
ORDER BY i.state IN ('open', 'recurred') DESC, i.state = 'ignored', i.last_at DESC, i.id
