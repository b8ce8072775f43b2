//! The one executable. Its role comes from its name or its first argument.

fn main() -> std::process::ExitCode {
    pathrule::roles::run(std::env::args_os().collect())
}
