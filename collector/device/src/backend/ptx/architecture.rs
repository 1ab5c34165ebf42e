//! The GPUs that the PTX machine stands for.

use std::str::FromStr;

use kassay_bundle::Device;
use serde::{Deserialize, Serialize};

use crate::backend::{Fault, machine};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Architecture {
    #[default]
    Sm80,
    Sm90,
}

impl FromStr for Architecture {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.to_lowercase().as_str() {
            "sm_80" => Ok(Self::Sm80),
            "sm_90" | "sm_90a" => Ok(Self::Sm90),
            _ => Err("the PTX machine runs `sm_80` and `sm_90`".into()),
        }
    }
}

impl Architecture {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sm80 => "sm_80",
            Self::Sm90 => "sm_90",
        }
    }

    pub fn limits(self) -> kassay_ptx::Device {
        match self {
            Self::Sm80 => kassay_ptx::Device::SM_80,
            Self::Sm90 => kassay_ptx::Device::SM_90,
        }
    }

    pub fn describe(self) -> Device {
        Device {
            name: "PTX machine (not a GPU)".into(),
            architecture: self.name().into(),
            processors: self.limits().processors,
            cache_bytes: 0,
            ..machine::describe()
        }
    }

    /// Code that is for a later GPU is not wrong for that.
    pub(super) fn excuse(self, fault: Fault) -> Fault {
        let needs_more = [
            "requires .target sm_",
            "not supported on .target",
            "and sm_80 allows",
        ];
        match fault {
            Fault::Failed(said)
                if self == Self::Sm80 && needs_more.iter().any(|words| said.contains(words)) =>
            {
                Fault::Unavailable(format!(
                    "{said}\nIt needs a later GPU than sm_80: try `--arch sm_90`."
                ))
            }
            fault => fault,
        }
    }
}
