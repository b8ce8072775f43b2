-- The local store. SQLite parses every CREATE statement each time the hook opens the file, so
-- comments stay outside the statements, and each table and index has to earn its place.
-- `num` columns are local row numbers; `id` columns are global. Times are Unix milliseconds.

-- `git_dir` is the repository's common git folder, by which its worktrees are recognised.
-- `indexed_items` and `indexed_length` describe the workspace's part of `postings`.
CREATE TABLE workspaces (
  num INTEGER PRIMARY KEY,
  id TEXT NOT NULL,
  root TEXT NOT NULL,
  git_dir TEXT NOT NULL,
  attached INTEGER NOT NULL,
  indexed_items INTEGER NOT NULL,
  indexed_length INTEGER NOT NULL
);

-- Rows are never removed: a purged item stays as a tombstone, so no number is given out twice.
-- `head` is the latest version. `kind`, `deleted_at` and `supersedes` repeat what it says.
-- `superseded_by` is derived from the other items' `supersedes`, which is 0 for an item that is not here.
CREATE TABLE items (
  num INTEGER PRIMARY KEY,
  workspace INTEGER NOT NULL,
  id TEXT NOT NULL,
  head INTEGER NOT NULL,
  kind TEXT NOT NULL,
  deleted_at INTEGER,
  purged INTEGER NOT NULL,
  supersedes INTEGER,
  superseded_by INTEGER,
  UNIQUE (workspace, id)
);
CREATE INDEX items_by_predecessor ON items (supersedes) WHERE supersedes IS NOT NULL;
CREATE INDEX items_by_kind ON items (workspace, kind) WHERE deleted_at IS NULL AND superseded_by IS NULL;
CREATE INDEX items_in_trash ON items (deleted_at) WHERE deleted_at IS NOT NULL AND NOT purged;

-- `content` is the item as a JSON Lines object. `parent` is the global id of the version before.
-- Purging an item keeps only its last row, with NULL for `content` and `fingerprint`.
-- `position` is its place in the server's feed. A `side` version is only history. A `received` one was not made here.
CREATE TABLE versions (
  num INTEGER PRIMARY KEY,
  item INTEGER NOT NULL,
  id TEXT NOT NULL,
  parent TEXT,
  change TEXT NOT NULL,
  author TEXT NOT NULL,
  at INTEGER NOT NULL,
  fingerprint INTEGER,
  position INTEGER,
  side INTEGER,
  received INTEGER,
  content TEXT
);
CREATE INDEX versions_by_item ON versions (item);
CREATE INDEX versions_by_fingerprint ON versions (fingerprint);

-- Derived: the scopes of items that are not deleted, filed as core::routing::route describes.
-- It repeats `id` and `title`, so that one range scan orders and names all that a folder holds.
CREATE TABLE routes (
  workspace INTEGER,
  key TEXT,
  glob TEXT,
  standing INTEGER,
  item INTEGER,
  version INTEGER,
  id TEXT,
  title TEXT,
  PRIMARY KEY (workspace, key, glob, standing, item)
) WITHOUT ROWID;

-- Derived: the checks of active rules, filed like `routes`. `definition` is the check as JSON, and
-- `needles` is what core::guard::needles makes of its pattern.
CREATE TABLE checks (
  workspace INTEGER,
  key TEXT,
  glob TEXT,
  item INTEGER,
  ordinal INTEGER,
  version INTEGER,
  strict INTEGER,
  definition TEXT,
  needles TEXT,
  PRIMARY KEY (workspace, key, glob, item, ordinal)
) WITHOUT ROWID;

-- Derived: the word index of active items, encoded as core::routing::postings describes.
CREATE TABLE postings (
  workspace INTEGER,
  term TEXT,
  first_item INTEGER,
  chunk BLOB,
  PRIMARY KEY (workspace, term, first_item)
) WITHOUT ROWID;

-- What each agent has been told, encoded as core::routing::ledger describes. Under a session's
-- id alone: the commands that the conversation owes, as JSON.
CREATE TABLE ledgers (agent TEXT PRIMARY KEY, at INTEGER, ledger BLOB) WITHOUT ROWID;

-- One row a reply, as JSON. It holds no prompt, code or command text.
CREATE TABLE activity (num INTEGER PRIMARY KEY, workspace INTEGER, at INTEGER, event TEXT);

-- Derived: the versions whose text a client loads by itself from `file`, starting at `entry`.
CREATE TABLE preloaded (
  workspace INTEGER,
  client TEXT,
  entry TEXT,
  file TEXT,
  version INTEGER,
  bytes INTEGER,
  PRIMARY KEY (workspace, client, entry, file, version)
) WITHOUT ROWID;

-- What the instruction files said of an item at the last import, as JSON.
CREATE TABLE imports (workspace INTEGER, id TEXT, imported TEXT, PRIMARY KEY (workspace, id)) WITHOUT ROWID;

-- `proposal` is JSON. It is dropped 30 days after the suggestion is settled.
-- One that a detector `found` is made again by each run. `snoozed` is until when it is not listed.
CREATE TABLE suggestions (
  num INTEGER PRIMARY KEY,
  workspace INTEGER,
  id TEXT,
  state TEXT,
  at INTEGER,
  proposal TEXT,
  unsent INTEGER,
  shared INTEGER,
  found INTEGER,
  snoozed INTEGER,
  UNIQUE (workspace, id)
);

-- `value` is JSON.
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;

-- Derived, later, by the daemon: what `model` made of a version, encoded as core::meaning::index
-- describes. `digest` is of the texts, so that a change of other fields embeds nothing.
CREATE TABLE vectors (item INTEGER PRIMARY KEY, version INTEGER, model TEXT, digest TEXT, vectors BLOB);

-- The server that a workspace follows, as JSON.
CREATE TABLE links (workspace INTEGER PRIMARY KEY, link TEXT);

-- The versions that the server is not known to have.
CREATE TABLE outbox (workspace INTEGER, version INTEGER, item INTEGER, by_agent INTEGER, PRIMARY KEY (workspace, version)) WITHOUT ROWID;

-- While a feed is read afresh: the versions that it has not shown again yet.
CREATE TABLE unseen (workspace INTEGER, version INTEGER, PRIMARY KEY (workspace, version)) WITHOUT ROWID;

-- Work that sync has set aside, as JSON.
CREATE TABLE conflicts (workspace INTEGER, id TEXT, conflict TEXT, UNIQUE (workspace, id));

-- The server's incidents that need attention, as JSON.
CREATE TABLE incidents (workspace INTEGER, path TEXT, count INTEGER, id TEXT, incident TEXT, PRIMARY KEY (workspace, path, count, id)) WITHOUT ROWID;
