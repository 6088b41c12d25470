//! Where a campaign's generated cases come from, and what a reduced one must keep to.

use crate::like::Shapes;
use crate::reduce::Limits;
use crate::{Case, Features};
use regproof_lir::{Machine, text::Version};
use std::{fmt, sync::Arc};

#[derive(Clone)]
pub(super) enum Generator {
    /// Any machine, and any function for it.
    Custom(Arc<dyn Fn(u64, Features) -> Case + Send + Sync>),
    OneMachine(Arc<Machine>),
    Like(Arc<Shapes>),
}

impl Generator {
    pub fn default_features(&self) -> Features {
        match self {
            Self::Like(shapes) => shapes.features(),
            _ => Features::VERSION_1,
        }
    }

    pub fn case(&self, seed: u64, features: Features) -> Option<Case> {
        match self {
            Self::Custom(generate) => Some(generate(seed, features)),
            Self::OneMachine(machine) => Case::for_machine(machine, seed, features),
            Self::Like(shapes) => shapes.case(seed, features),
        }
    }

    /// Why there is no case.
    pub fn obstacle(&self) -> &'static str {
        match self {
            Self::Like(shapes) if shapes.is_empty() => {
                "there is no function for the cases to be like"
            }
            Self::Like(_) => "no function can be made of the shapes that have only these features",
            _ => "no function can be made for the machine: it needs a class that can hold a value",
        }
    }

    /// Widens or checks the generator for a valid `case` that is given in place of generated ones.
    pub fn admit(&mut self, Case { machine, body }: &Case) -> Result<(), String> {
        match self {
            Self::Like(shapes) => {
                Arc::make_mut(shapes).learn(machine, body).map_err(|it| it.to_string())
            }
            Self::OneMachine(only) if definition(only) != definition(machine) => {
                Err(format!("it is not for the machine `{}` that was named", only.name()))
            }
            _ => Ok(()),
        }
    }

    pub fn limits(&self, features: Features, case: &Case) -> Limits<'_> {
        let repertoire = match self {
            Self::Like(shapes) => shapes.repertoire(&case.machine),
            _ => None,
        };
        Limits { features, keeps_machine: !matches!(self, Self::Custom(_)), repertoire }
    }
}

/// The text of `machine` in a saved finding, which may read back with more declared than it had.
fn definition(machine: &Machine) -> String {
    let (mut definition, machine) = (String::new(), machine.clone().spelled_out());
    Version::of_machine(&machine).print_machine(&mut definition, &machine);
    definition
}

impl fmt::Debug for Generator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Generator").finish_non_exhaustive()
    }
}
