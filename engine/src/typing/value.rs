//! A variable's value, or what is known of it.

use thalweg_dsl::{Code, Diagnostic, Span, Type};

use super::typed_constant;
use crate::expression::Expression;
use crate::expression::convert::common_type;
use crate::mistakes::Checked;

#[derive(Debug, Clone)]
pub enum Value {
    Set(Expression),
    Unset(Type),
    /// An earlier step of a task gives it a value: in the check, or a secret that a resumed run has not kept.
    Unknown(Type),
    Broken,
}

impl Value {
    pub fn ty(&self) -> Option<&Type> {
        match self {
            Self::Set(Expression { ty, .. }) | Self::Unset(ty) | Self::Unknown(ty) => Some(ty),
            Self::Broken => None,
        }
    }

    /// For a variable that is declared again, at `span`, with the type `ty`.
    pub fn retyped(&self, ty: &Type, span: &Span) -> Checked<Self> {
        Ok(match self {
            Self::Set(value) if value.ty == *ty => self.clone(),
            Self::Set(value) => {
                Self::Set(match if ty.is_text() { value.notated().spelling() } else { value.spelling() } {
                    Some(spelling) => typed_constant(&spelling, ty, span)?,
                    None => Expression::null(ty),
                })
            }
            Self::Unknown(from) if !from.is_text() && !ty.is_text() && common_type(from, ty).is_none() => {
                let message = format!("this is {ty}, and the task gives it a value of type {from}");
                return Err(Diagnostic::error(Code::TypeMismatch, span, message).help("give both one type").into());
            }
            Self::Unknown(_) => Self::Unknown(ty.clone()),
            Self::Unset(_) => Self::Unset(ty.clone()),
            Self::Broken => Self::Broken,
        })
    }
}
