-- A whole feed of workspace $1, as far as deciding its suggestion $2 needs it: the latest version of
-- each item that it touches, and the version that it started from.
(WITH suggestion AS MATERIALIZED (
  SELECT id, state, at, sender, proposal::json FROM team.suggestions WHERE workspace_id = $1 AND id = $2
), wanted (item, id) AS (
  SELECT i.id, i.head FROM team.items i WHERE workspace_id = $1 AND i.id = ANY ($3::text[])
  UNION SELECT $3[1], $4::text
)
SELECT json_build_object(
  'generation', auth.generation(), 'standing', standing, 'through', coalesce((standing ->> 'head')::bigint, 0),
  'versions', ARRAY(
    SELECT to_json(r) FROM (
      SELECT position, item_id AS item, v.id, parent, change, author, at, is_side, content::json
      FROM wanted w JOIN team.versions v ON (workspace_id, item_id, v.id) = ($1, w.item, w.id) ORDER BY position) r),
  'suggestions', ARRAY(SELECT to_json(s) FROM suggestion s))
FROM team.standing($1) standing)
