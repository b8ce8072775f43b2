-- The usage of organisation $1, or of its workspace $2, over $3 days, with $4 items a list.
-- Each list takes the best of every workspace from an index, and then the best of those.
(WITH chosen AS MATERIALIZED (
  SELECT id, name FROM team.workspaces WHERE org_id = $1 AND id = coalesce($2, id)
), live AS NOT MATERIALIZED (
  SELECT u.workspace_id, u.item AS id, i.kind, i.title, u.deliveries, u.denials FROM team.usage_by_item u,
    LATERAL (SELECT kind, title FROM team.items i WHERE (i.workspace_id, i.id) = (u.workspace_id, u.item) AND i.deleted_at IS NULL
      AND NOT EXISTS (SELECT FROM team.items s WHERE (s.workspace_id, s.supersedes) = (i.workspace_id, i.id) AND s.deleted_at IS NULL OFFSET 0)
      OFFSET 0) i
)
SELECT json_build_object(
  'days', ARRAY(
    SELECT json_build_object('day', day, 'deliveries', sum(deliveries), 'denials', sum(denials))
    FROM (SELECT day, deliveries, denials FROM chosen JOIN team.usage_by_day ON workspace_id = id WHERE day > current_date - $3::int
          UNION ALL SELECT current_date - generate_series(0, $3 - 1), 0, 0) days
    GROUP BY day ORDER BY day),
  'most_used', ARRAY(SELECT to_json(r) FROM (
    SELECT w.name AS workspace, l.* FROM chosen w,
      LATERAL (SELECT * FROM live WHERE workspace_id = w.id AND deliveries > 0 ORDER BY deliveries DESC LIMIT $4::int) l
    ORDER BY deliveries DESC, title LIMIT $4) r),
  'least_used', ARRAY(SELECT to_json(r) FROM (
    SELECT w.name AS workspace, l.* FROM chosen w, LATERAL (SELECT * FROM live WHERE workspace_id = w.id ORDER BY deliveries LIMIT $4) l
    ORDER BY deliveries, title LIMIT $4) r),
  'most_denying', ARRAY(SELECT to_json(r) FROM (
    SELECT w.name AS workspace, l.* FROM chosen w,
      LATERAL (SELECT * FROM live WHERE workspace_id = w.id AND denials > 0 ORDER BY denials DESC LIMIT $4) l
    ORDER BY denials DESC, title LIMIT $4) r)))
