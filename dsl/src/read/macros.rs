//! Declare a type of the model together with its YAML form.

/// Declares a struct that is written as a mapping. Each field is a key, and its doc comment is the editor's help.
///
/// An `Option`, a `Vec` or a `bool` may be left out. After `=>` come calls on the field's [`Key`](super::Key), such as
/// `named("where").expression()`. After the struct may come, in this order:
///
/// - `check = f;` with `fn f(&T, &Node) -> Option<Diagnostic>`, for a rule that spans keys;
/// - `scalar = f;` with `fn f(&Node, &mut Reader) -> Option<T>`, for a short form.
macro_rules! mapping {
    (
        $(#[doc = $about:literal])*
        #[derive($($derive:path),*)]
        $visibility:vis struct $name:ident {
            $(
                $(#[doc = $help:literal])+
                $field_visibility:vis $field:ident: $ty:ty $(=> $($call:ident($($argument:expr),*)).+)?,
            )*
        }
        $(check = $check:expr;)?
        $(scalar = $scalar:expr;)?
    ) => {
        $(#[doc = $about])*
        #[derive($($derive),*)]
        $visibility struct $name {
            $($(#[doc = $help])+ $field_visibility $field: $ty,)*
        }

        impl $crate::read::Read for $name {
            fn read(node: &$crate::yaml::Node, reader: &mut $crate::read::Reader) -> Option<Self> {
                $(if let $crate::yaml::Content::Scalar(..) = node.content {
                    return $scalar(node, reader);
                })?
                $(let $field = $crate::read::Key::<$ty>::new(stringify!($field))$($(.$call($($argument),*))+)?;)*
                let keys = $crate::read::Keys::of(node, &[$($field.name()),*], reader)?;
                $(let $field = $field.read(&keys, concat!($($help),+), reader);)*
                let value = keys.sound(Self { $($field: $field?),* })?;
                $(if let Some(mistake) = $check(&value, node) {
                    return reader.refuse(mistake);
                })?
                Some(value)
            }

            fn schema() -> $crate::read::JsonSchema {
                let mut properties = $crate::read::Properties::default();
                $(
                    let key = $crate::read::Key::<$ty>::new(stringify!($field))$($(.$call($($argument),*))+)?;
                    properties.add(&key, concat!($($help),+));
                )*
                let has_scalar_form = !<[&str]>::is_empty(&[$(stringify!($scalar))?]);
                properties.finish(concat!($($about),*), has_scalar_form)
            }
        }
    };
}

/// Declares an enum whose cases are written as words, in any letter case. It displays as its word.
macro_rules! words {
    (
        $(#[$attribute:meta])*
        $visibility:vis enum $name:ident {
            $($(#[doc = $help:literal])* $(#[default $($default:tt)?])? $case:ident = $word:literal,)+
        }
    ) => {
        $(#[$attribute])*
        $visibility enum $name {
            $($(#[doc = $help])* $(#[default $($default)?])? $case,)+
        }

        impl $name {
            /// Each case with its word and its help.
            pub const WORDS: &[(Self, &str, &str)] = &[$((Self::$case, $word, concat!($($help),*))),+];

            pub fn from_word(word: &str) -> Option<Self> {
                Self::WORDS.iter().find(|(_, known, _)| known.eq_ignore_ascii_case(word)).map(|(case, ..)| *case)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self { $(Self::$case => $word,)+ })
            }
        }

        impl $crate::read::Read for $name {
            fn read(node: &$crate::yaml::Node, reader: &mut $crate::read::Reader) -> Option<Self> {
                $crate::read::read_word(node, reader, Self::WORDS)
            }

            fn schema() -> $crate::read::JsonSchema {
                $crate::read::word_schema(Self::WORDS)
            }
        }
    };
}

/// A [`Kind`](super::Kind): the keys that select it, the type that reads it, and what makes the enum's case of that.
macro_rules! kind {
    ($keys:expr, $form:ty, $case:expr) => {
        $crate::read::Kind {
            keys: &$keys,
            read: |node, reader| <$form as $crate::read::Read>::read(node, reader).map($case),
            schema: <$form as $crate::read::Read>::schema,
        }
    };
}

pub(crate) use {kind, mapping, words};
