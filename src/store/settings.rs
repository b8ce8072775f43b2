//! What the user has turned on in this home.

use anyhow::Result;
use rusqlite::OptionalExtension;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Store;

pub trait Setting: Serialize + DeserializeOwned {
    const NAME: &str;
}

impl Store {
    pub fn setting<T: Setting>(&self) -> Result<Option<T>> {
        let mut statement = self.connection.prepare_cached("SELECT value FROM settings WHERE name = ?")?;
        let text: Option<String> = statement.query_row([T::NAME], |row| row.get(0)).optional()?;
        Ok(serde_json::from_str(text.as_deref().unwrap_or("null"))?)
    }

    pub fn set_setting<T: Setting>(&self, value: Option<&T>) -> Result<()> {
        let values = [T::NAME, &serde_json::to_string(&value)?];
        self.writing(|| {
            Ok(self.connection.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", values).map(drop)?)
        })
    }
}
