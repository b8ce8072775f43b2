//! Programs that copy, move, remove or write files.

use std::path::Path;

use super::options::Options;
use super::programs::Outcome;
use super::{Shell, UNKNOWN};
use crate::core::action::{Access, Added, diff, patch};

impl Shell<'_> {
    pub(super) fn file_program<'a>(
        &mut self,
        program: &str,
        arguments: &[&'a str],
        input: &str,
    ) -> Option<Outcome<'a>> {
        let operands = |valued| Options::parse(arguments, valued).operands;
        let edit = Access::unforeseen_edit();
        match program {
            "tee" => {
                let options = Options::parse(arguments, "");
                for word in &options.operands {
                    if let Some(path) = self.path(word) {
                        self.write_file(path, input, options.has("-a --append"));
                    }
                }
                return Some(Outcome::acting(arguments).printing(input));
            }
            "sponge" => self.touch_all(&operands(""), &Access::Overwrite(Added::all(input))),
            "rm" | "unlink" | "trash" | "rimraf" => self.touch_all(&operands(""), &Access::Remove),
            "rmdir" => self.touch_all(&operands(""), &edit),
            "sd" => {
                if let [old, new, files @ ..] = &operands("-f -n")[..] {
                    self.touch_all(files, &Access::Edit(Added::replacing(old, new)));
                }
                return Some(Outcome::acting(&[]));
            }
            "shred" | "truncate" => self.touch_all(&operands("-n -s -r --size --reference"), &edit),
            "touch" => self.touch_all(&operands("-d -r -t --date --reference"), &edit),
            "chmod" | "chown" | "chgrp" => {
                // A mode such as `-x` reads as an option, and then no operand is the mode.
                let options = Options::parse(arguments, "");
                let modes = usize::from(!options.has("-r -w -x --reference"));
                for path in options.operands.get(modes..).unwrap_or_default() {
                    let all = options.has("-R --recursive").then(|| self.search_by(path, &[], true));
                    self.touch(all.as_deref().unwrap_or(path), edit.clone());
                }
            }
            // An empty folder changes nothing that git keeps, but work there is about to start.
            "mkdir" => self.touch_all(&operands("-m --mode"), &Access::Read),
            "cp" | "mv" | "ln" | "install" | "rsync" | "scp" => self.copy(program, arguments),
            "dd" => {
                let named =
                    |key| arguments.iter().filter_map(|word| word.strip_prefix(key)).collect::<Vec<_>>();
                let text = if named("if=").is_empty() { input } else { UNKNOWN };
                self.touch_all(&named("if="), &Access::Read);
                self.touch_all(&named("of="), &Access::Overwrite(Added::all(text)));
            }
            "sort" => {
                let options = Options::parse(arguments, "-o -k -t -T -S --output --key");
                self.touch_all(&options.operands, &Access::Read);
                self.touch_all(&options.values("-o --output"), &edit);
                return Some(Outcome::acting(arguments).printing(if options.operands.is_empty() {
                    input
                } else {
                    UNKNOWN
                }));
            }
            "curl" => self.touch_all(
                &Options::parse(arguments, "-o -H -d -X -u --output").values("-o --output"),
                &edit,
            ),
            "wget" => {
                let targets = "-O -P --output-document --directory-prefix";
                self.touch_all(&Options::parse(arguments, targets).values(targets), &edit);
            }
            "tar" | "unzip" => self.archive(program, arguments),
            "patch" => {
                let options = Options::parse(arguments, "-p -i -d -o --strip --input --directory");
                let file = options.value("-i --input").and_then(|file| self.content(file));
                if !options.has("--dry-run") {
                    self.subshell(|shell| {
                        shell.change_folder(options.value("-d --directory").unwrap_or("."));
                        shell.apply_diff(
                            file.as_deref().unwrap_or(input),
                            options.operands.first().copied(),
                            arguments,
                        );
                    });
                }
            }
            "find" => return Some(self.find(arguments)),
            "apply_patch" | "applypatch" => {
                let text = arguments.first().copied().filter(|text| patch::is_patch(text)).unwrap_or(input);
                if let Some(folder) = &self.state.folder {
                    patch::read(text, folder, self.action);
                }
                return Some(Outcome::acting(&[]));
            }
            _ => return None,
        }
        Some(Outcome::acting(arguments))
    }

    /// A diff that comes from a file of an earlier call is out of sight, like a script.
    pub(super) fn apply_diff(&mut self, input: &str, only_file: Option<&str>, arguments: &[&str]) {
        let is_reversed = Options::parse(arguments, "-p").has("-R --reverse");
        // Both programs put up with miscounted hunks, which models often write.
        let changes = diff::read(input).unwrap_or_else(|_| diff::read_loosely(input));
        only_file.into_iter().for_each(|file| self.touch(file, Access::unforeseen_edit()));
        for (path, access) in changes {
            self.touch(
                only_file.unwrap_or(&path),
                if is_reversed { Access::unforeseen_edit() } else { access },
            );
        }
    }

    pub(super) fn copy(&mut self, program: &str, arguments: &[&str]) {
        let valued = match program {
            "install" => "-t -m -o -g -S --target-directory --mode --owner --group",
            "rsync" | "scp" => "-e -f --exclude --include --filter",
            _ => "-t -S --target-directory --suffix",
        };
        let mut options = Options::parse(arguments, valued);
        if options.has(if program == "rsync" { "-n --dry-run" } else { "--dry-run" })
            || (program == "install" && options.has("-d"))
        {
            return self.touch_all(&options.operands, &Access::Read);
        }
        let folder = options.value("-t --target-directory");
        let lone_link = (program == "ln" && options.operands.len() == 1).then_some(".");
        let Some(target) = folder.or(lone_link).or_else(|| options.operands.pop()) else { return };
        let into_folder = folder.is_some()
            || (!options.has("-T --no-target-directory")
                && (options.operands.len() > 1 || self.is_folder(target)));
        if program == "cp" && options.has("-n --no-clobber") && !into_folder && self.exists(target) {
            return;
        }
        for source in &options.operands {
            self.touch(source, if program == "mv" { Access::Remove } else { Access::Read });
            let copies_contents = source.ends_with("/.") || (program == "rsync" && source.ends_with('/'));
            match Path::new(source).file_name().and_then(|name| name.to_str()) {
                Some(name) if into_folder && !copies_contents => {
                    self.copied(source, &format!("{target}/{name}"), 0)
                }
                _ if options.has("--delete") => self.touch(target, Access::Remove),
                _ => self.copied(source, target, 0),
            }
        }
    }

    /// Copying one folder over another changes only what the first holds.
    fn copied(&mut self, source: &str, target: &str, depth: usize) {
        const MAX_MERGED_NAMES: usize = 200;
        const MAX_MERGED_DEPTH: usize = 3;
        let merges = depth < MAX_MERGED_DEPTH && self.exists(target) && self.is_folder(target);
        let names = self.path(source).filter(|_| merges).map(|path| self.disk.names(&path, MAX_MERGED_NAMES));
        match self.content(source).zip(self.path(target)) {
            Some((text, path)) => self.write_file(path, &text, false),
            None => self.touch(target, Access::unforeseen_edit()),
        }
        for name in names.unwrap_or_default() {
            self.nested(|shell| {
                shell.copied(&format!("{source}/{name}"), &format!("{target}/{name}"), depth + 1)
            });
        }
    }

    /// What an archive holds is unknown, so only the folder that it is unpacked into counts.
    fn archive(&mut self, program: &str, arguments: &[&str]) {
        let folders = if program == "tar" { "-C --directory" } else { "-d" };
        let options =
            Options::parse(arguments, if program == "tar" { "-C -f --directory --file" } else { "-d" });
        let unpacks = match program {
            "tar" => {
                options.has("-x --extract") || arguments.first().is_some_and(|mode| mode.starts_with('x'))
            }
            _ => !options.has("-l -t -p -v"),
        };
        arguments.iter().for_each(|word| self.mention(word));
        if unpacks {
            self.touch(options.value(folders).unwrap_or("."), Access::unforeseen_edit());
        }
    }
}
