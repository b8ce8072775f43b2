-- One page of workspace $1 after position $2, of at most $3 changes or about $4 bytes.
-- It is one statement, so the rows and the standing are of one snapshot.
(WITH next AS (
  SELECT position, row_number() OVER feed AS number, sum(size) OVER feed - size AS bytes_before
  FROM ((SELECT position, coalesce(octet_length(content), 0) AS size FROM team.versions
         WHERE workspace_id = $1 AND position > $2 ORDER BY position LIMIT $3::bigint + 1)
        UNION ALL
        (SELECT position, coalesce(octet_length(proposal), 0) FROM team.suggestions
         WHERE workspace_id = $1 AND position > $2 ORDER BY position LIMIT $3::bigint + 1)) changes
  WINDOW feed AS (ORDER BY position)
), page AS MATERIALIZED (
  SELECT standing, coalesce(
    (SELECT min(position) - 1 FROM next WHERE number > $3 OR bytes_before >= $4::bigint),
    (standing ->> 'head')::bigint, 0) AS through
  FROM team.standing($1) standing
)
SELECT json_build_object(
  'generation', auth.generation(), 'standing', standing, 'through', through,
  'versions', ARRAY(
    SELECT to_json(v) FROM (
      SELECT position, item_id AS item, id, parent, change, author, at, is_side, content::json FROM team.versions
      WHERE workspace_id = $1 AND position > $2 AND position <= through ORDER BY position) v),
  'suggestions', ARRAY(
    SELECT to_json(s) FROM (
      SELECT id, state, at, sender, proposal::json FROM team.suggestions
      WHERE workspace_id = $1 AND position > $2 AND position <= through ORDER BY position) s))
FROM page)
