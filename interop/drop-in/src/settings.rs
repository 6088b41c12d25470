//! The environment variables, which are read once.

use crate::api;
use crate::error::{RegAllocError, Result};
use regproof_core::Algorithm;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::LazyLock;

#[derive(Debug, PartialEq)]
pub(crate) struct Settings {
    algorithm: Option<Algorithm>,
    pub dump: Option<PathBuf>,
    pub check: bool,
}

impl Settings {
    pub fn get() -> Result<&'static Self> {
        static SETTINGS: LazyLock<Result<Settings>> =
            LazyLock::new(|| Settings::read(|name| std::env::var_os(name)));
        SETTINGS.as_ref().map_err(Clone::clone)
    }

    fn read(variable: impl Fn(&str) -> Option<OsString>) -> Result<Self> {
        let variable = |name| variable(name).filter(|value| !value.is_empty());
        let algorithm = variable("REGPROOF_ALGORITHM").map(|name| {
            name.to_str().and_then(Algorithm::from_name).ok_or_else(|| {
                let names: Vec<_> = Algorithm::ALL.iter().map(|known| known.name()).collect();
                let names = names.join(", ");
                RegAllocError::new(format_args!(
                    "REGPROOF_ALGORITHM is {name:?}; use one of {names}"
                ))
            })
        });
        let check = match variable("REGPROOF_CHECK") {
            Some(value) if value == "off" => false,
            Some(value) if value != "on" => {
                let message = format_args!("REGPROOF_CHECK is {value:?}; use on or off");
                return Err(RegAllocError::new(message));
            }
            _ => true,
        };
        let dump = variable("REGPROOF_DUMP").map(PathBuf::from);
        Ok(Self { algorithm: algorithm.transpose()?, dump, check })
    }

    pub fn algorithm(&self, asked: api::Algorithm) -> Algorithm {
        self.algorithm.unwrap_or(match asked {
            api::Algorithm::Ion => Algorithm::default(),
            api::Algorithm::Fastalloc => Algorithm::Greedy,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> Result<Settings> {
        Settings::read(|asked| (asked == name).then(|| value.into()))
    }

    #[test]
    fn only_the_word_off_leaves_out_the_check() {
        assert!(with("OTHER", "off").unwrap().check);
        assert!(with("REGPROOF_CHECK", "").unwrap().check);
        assert!(!with("REGPROOF_CHECK", "off").unwrap().check);
        let error = with("REGPROOF_CHECK", "no").unwrap_err().to_string();
        assert_eq!(error, "regproof: REGPROOF_CHECK is \"no\"; use on or off");
    }

    #[test]
    fn a_named_algorithm_overrides_the_one_asked_for() {
        for &algorithm in Algorithm::ALL {
            let settings = with("REGPROOF_ALGORITHM", algorithm.name()).unwrap();
            assert_eq!(settings.algorithm(api::Algorithm::Ion), algorithm);
            assert_eq!(settings.algorithm(api::Algorithm::Fastalloc), algorithm);
        }
        let error = with("REGPROOF_ALGORITHM", "ion").unwrap_err().to_string();
        assert!(error.contains("is \"ion\"; use one of") && error.contains("linear"), "{error}");
    }
}
