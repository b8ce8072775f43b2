//! Tools that have several spellings for one subcommand, so that a rule need name only the plain one.

use super::options::{Options, Valued};

/// The arguments from the subcommand on: `npm --prefix web run test` is `npm test`.
pub fn plain<'a>(program: &str, arguments: &[&'a str]) -> Vec<&'a str> {
    let valued: Valued = match program {
        "npm" => "-w -C --prefix --workspace",
        "pnpm" => "-C -F --dir --filter",
        "yarn" | "bun" => "--cwd --filter",
        "cargo" => "-C -Z --config --color",
        "kubectl" | "helm" => "-n -s --namespace --context --kube-context --kubeconfig --cluster --user",
        "docker" => "-H -c --host --context",
        "aws" => "--profile --region --output --endpoint-url",
        "terraform" | "tofu" | "pip" | "pip3" => "",
        _ => return arguments.to_vec(),
    };
    let toolchains = arguments.iter().take_while(|word| word.starts_with('+')).count();
    let mut words = Options::parse_leading(&arguments[toolchains..], valued).operands;
    if matches!((program, &words[..]), ("npm" | "pnpm" | "yarn", ["run" | "run-script", _, ..])) {
        words.remove(0);
    }
    match (program, words.first_mut()) {
        (_, None) => return arguments.to_vec(),
        ("npm" | "pnpm" | "cargo", Some(word @ &mut "t")) => *word = "test",
        ("npm" | "pnpm", Some(word @ &mut "i")) => *word = "install",
        _ => {}
    }
    words
}
