//! Which paths a shell command reads and changes.

use std::path::Path;

use pathrule::core::action::{Access, Action, shell};
use pathrule::features::disk::{RealDisk, resolve};

use crate::support::Machine;

/// The touches within the repository: `r` read, `m` mentioned, `w` written, `x` removed.
fn touches(repo: &Path, command: &str) -> String {
    let mut action = Action::default();
    shell::read(command, repo, &RealDisk, &mut action);
    assert_eq!(action.unreadable, None, "{command}");
    let described = action.touches.iter().filter_map(|touch| {
        let letter = match touch.access {
            Access::Read => 'r',
            Access::Mention => 'm',
            Access::Edit(_) | Access::Perhaps(_) | Access::Overwrite(_) => 'w',
            Access::Remove => 'x',
        };
        Some(format!("{letter}:{}", resolve(&touch.path).real.strip_prefix(repo).ok()?.display()))
    });
    let mut described: Vec<String> = described.collect();
    described.dedup();
    described.join(" ").replace(shell::UNKNOWN, "?")
}

#[test]
fn commands_touch_the_paths_that_they_name() {
    let machine = Machine::bare();
    let table = [
        ("cat a 'b c' d\\ e \"f\"g", "r:a r:b c r:d e r:fg"),
        ("head -n 20 a; tail -c5 -- -b", "r:a r:-b"),
        ("nl -ba a | sed -n '1,9p'", "r:a"),
        ("sed -n -e 1p a; awk -F, '{print $1}' b; wc -l < c", "r:a r:b r:c"),
        ("grep -rn -A 3 billing web", "r:web"),
        ("grep -e billing/x -e y a", "r:a"),
        ("rg -g '*.py' -t py total billing", "r:billing m:billing/*.py"),
        ("cd billing && rg total", "r:billing"),
        ("ls -la billing; tree -L 2 web", "r:billing r:web"),
        ("find billing web -name '*.py'", "r:billing r:web"),
        (
            "cd billing && cat a && cd ../web; cat b; cd -; cat c",
            "r:billing r:billing/a r:web r:web/b r:billing r:billing/c",
        ),
        ("(cd billing; cat a); cat b", "r:billing r:billing/a r:b"),
        ("cd billing | true; cat a", "r:billing r:a"),
        ("pushd web >/dev/null; popd; cat a", "r:web r:a"),
        ("cd \"$ELSEWHERE\" && cat a", ""),
        ("cd web; cd \"$(git rev-parse --show-toplevel)\"; cat a", "r:web r: r:a"),
        ("D=billing; cat $D/a \"${D}/b\" $PWD/c ${E:-web}/d", "r:billing/a r:billing/b r:c r:web/d"),
        ("cat billing/$NAME.py", "r:billing/?.py"),
        ("cat {billing,web}/a */*.py none/*", "r:billing/a r:web/a r:billing/invoice.py r:none/*"),
        ("for f in a b; do cat $f; done", "r:a r:b"),
        ("show() { cat \"$1\"; }; show a", "r:a"),
        ("if test -f billing/invoice.py; then cat a; else cat b; fi", "r:billing/invoice.py r:a r:b"),
        ("echo \"$(cat a) `cat b`\"; diff <(cat c) d", "r:a r:b r:c r:d"),
        ("sudo -u x env A=1 timeout 5 /bin/cat a", "r:a"),
        ("bash -lc 'cd web && cat a'; cat b", "r:web r:web/a r:b"),
        ("echo a b | xargs -n1 cat", "r:a r:b"),
        ("pytest billing/invoice.py::test_a -c web/x --cov=web", "r:billing/invoice.py m:web/x r:web"),
        (
            "git -C billing diff HEAD -- invoice.py; git show HEAD:web/app.tsx",
            "r:billing r:billing/invoice.py r:web/app.tsx",
        ),
        ("echo billing/a; printf '%s' web # cat billing/b", ""),
        ("git commit -am 'billing/invoice.py'; curl https://x/billing/a", ""),
        ("cat <<'EOF'\ncat billing/a $(cat b)\nEOF", ""),
        ("echo x > a 2>> b; make &> c; make 2>&1 >/dev/null", "w:a w:b w:c"),
        ("cat > a <<EOF\n$(cat b)\nEOF", "r:b w:a"),
        ("sed -i.bak s/a/b/ a b; sed -i '' -e 1d c; perl -pi -e 's/a/b/' d", "w:a w:b w:c w:d"),
        ("cp a billing; mv b c; rm -rf web", "r:a w:billing/a x:b w:c x:web"),
        (
            "cd web && apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: a\n+x\n*** End Patch\nEOF",
            "r:web w:web/a",
        ),
    ];
    let wrong: Vec<_> = (table.iter())
        .map(|(command, expected)| (command, expected, touches(&machine.repo, command)))
        .filter(|(_, expected, found)| *expected != found)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn commands_built_to_exhaust_the_reader_are_given_up_on() {
    let nested = |open: &str, close: &str| format!("{}cat a{}", open.repeat(5_000), close.repeat(5_000));
    let loops = format!("{} cat a {}", "for i in 1 2 3 4 5 6 7 8 9; do ".repeat(12), "; done".repeat(12));
    let doubling = format!("a=x; {}", "a=$a$a; ".repeat(60));
    for command in [
        nested("( ", " )"),
        nested("$(", ")"),
        nested("{ ", "; }"),
        nested("sudo ", ""),
        loops,
        doubling,
        "f() { f; f; }; f".to_owned(),
    ] {
        let mut action = Action::default();
        shell::read(&command, Path::new("/repo"), &RealDisk, &mut action);
        assert!(action.unreadable.is_some(), "{}", &command[..16]);
    }
}
