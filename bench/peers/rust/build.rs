//! Records the versions that `--version` prints.

use std::{env, error::Error, fs, process::Command};

fn main() -> Result<(), Box<dyn Error>> {
    let lock = fs::read_to_string("Cargo.lock")?;
    let library = lock
        .lines()
        .skip_while(|line| *line != r#"name = "kube-runtime""#)
        .find_map(|line| line.strip_prefix("version = "))
        .ok_or("Cargo.lock does not list kube-runtime")?
        .trim_matches('"');
    let compiler = Command::new(env::var("RUSTC")?).arg("--version").output()?.stdout;
    let compiler = String::from_utf8(compiler)?;
    let compiler = compiler.split(" (").next().unwrap_or_default().trim();
    println!("cargo::rustc-env=VERSIONS=kube-runtime {library}, {compiler}");
    println!("cargo::rerun-if-changed=Cargo.lock");
    Ok(())
}
