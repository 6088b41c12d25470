//! Writes `proofs/Kernel/` from `checker/src/kernel/`.

use std::{fs, path::Path, process::ExitCode};

fn main() -> ExitCode {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let read = |path: &Path| fs::read_to_string(repository.join(path));
    let outcome = match regproof_translate::translate("checker/src/kernel/mod.rs", "Kernel", &read)
    {
        Ok(files) => regproof_translate::write(&repository.join("proofs/Kernel"), &files)
            .map_err(|error| format!("cannot write proofs/Kernel: {error}")),
        Err(refusal) => Err(refusal.to_string()),
    };
    if let Err(message) = outcome {
        eprintln!("error: {message}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
