//! Many processes on one store.

use std::collections::HashSet;
use std::process::Stdio;
use std::time::Duration;

use crate::support::*;

fn in_parallel<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = (0..count).map(|index| scope.spawn(move || work(index))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn case_24_sixteen_writers_some_killed_midway_lose_no_acknowledged_write() {
    let machine = Machine::with(&[memory("shared", "/")]);
    let outcomes = in_parallel(16, |writer| {
        let mut random = fastrand::Rng::with_seed(writer as u64);
        let write = |round| {
            let mark = format!("w{writer}r{round}x");
            let add = ["memory", "add", &mark, "--body", &mark, "--path", "billing"];
            let edit = ["memory", "edit", "shared", "--add-path", &mark];
            let mut command = machine.command(if round % 3 == 0 { &edit } else { &add });
            let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
            if writer % 3 == 0 {
                std::thread::sleep(Duration::from_micros(random.u64(..4_000) * round));
                child.kill().unwrap();
            }
            let output = child.wait_with_output().unwrap();
            assert!(output.status.success() || output.status.code().is_none(), "{mark} failed");
            (mark, !output.stdout.is_empty())
        };
        (0..15).map(write).collect::<Vec<_>>()
    });
    assert!(outcomes.iter().flatten().any(|(_, acknowledged)| !acknowledged), "no writer was killed in time");
    let exported = machine.ok(&["export"]);
    for (mark, acknowledged) in outcomes.into_iter().flatten() {
        let is_stored = exported.contains(&mark);
        assert!(is_stored || !acknowledged, "{mark} is lost");
        assert_eq!(
            machine.count(&format!("postings WHERE term = '{mark}'")),
            u32::from(is_stored),
            "{mark} is half written"
        );
    }
    assert_eq!(machine.count("pragma_integrity_check WHERE integrity_check = 'ok'"), 1);
    let parents = machine.listed(&["memory", "history", "shared"], "parent_version_id");
    assert_eq!(HashSet::<&String>::from_iter(&parents).len(), parents.len(), "history forked");
}

#[test]
fn first_runs_that_race_make_one_store_and_one_workspace() {
    let machine = Machine::bare();
    in_parallel(16, |_| machine.ok(&["init"]));
    assert_eq!(machine.count("workspaces"), 1);
}

#[test]
fn parallel_calls_of_one_agent_deliver_once() {
    let machine = Machine::with(&[rule("cents", "/billing")]);
    for _ in 0..5 {
        let agent = machine.agent();
        let contexts = in_parallel(4, |index| agent.read(format!("billing/{index}")).passed());
        assert_eq!(contexts.concat().matches("<cents>").count(), 1);
    }
}
