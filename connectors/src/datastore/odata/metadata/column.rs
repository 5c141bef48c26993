//! A property as a column.

use thalweg_dsl::{Column, Type};

use super::model::{Model, Part, field, item_of, items, value};
use crate::datastore::ObjectColumn;
use crate::datastore::odata::element::Element;
use crate::datastore::odata::facts::{self, Property, Restriction};

/// Complex types may hold themselves. Below this depth they are JSON text.
const COMPLEX_DEPTH: usize = 4;
/// They can multiply at each depth. A property with this many in all is JSON text.
const COMPLEX_FIELDS: usize = 2000;
/// For a decimal that declares neither precision nor scale.
const OPEN_DECIMAL: Type = Type::Decimal { precision: 38, scale: 18 };

impl<'a> Model<'a> {
    /// `None` for a stream, which is not a part of its row.
    pub fn column(&self, set: &Part<'a>, property: &Part<'a>, is_key: bool) -> Option<ObjectColumn> {
        let (element, name) = (property.element, property.element.called());
        let mut room = COMPLEX_FIELDS;
        let ty = self.value_type(property, element.get("Type")?, 0, &mut room)?;
        let ty = if room == 0 { Type::Text } else { ty };
        let denies = |attribute| element.get(attribute) == Some("false");
        let lists = |term, list| items(self.field(set, term, list)).iter().any(|path| path.text.trim() == name);
        let said = |attribute, terms: &[&str]| {
            let in_term = || terms.iter().find_map(|term| value(self.term(property, term)?));
            element.get(attribute).or_else(in_term).map(str::to_owned)
        };
        let unfiltered = self.field(set, "FilterRestrictions", "Filterable").and_then(value) == Some("false");
        let unsorted = self.field(set, "SortRestrictions", "Sortable").and_then(value) == Some("false");
        let facts = Property {
            parameter: false,
            never_null: denies("Nullable"),
            no_filter: denies("filterable") || unfiltered || lists("FilterRestrictions", "NonFilterableProperties"),
            no_sort: denies("sortable") || unsorted || lists("SortRestrictions", "NonSortableProperties"),
            no_update: denies("updatable") || self.is_tagged(property, "Immutable"),
            required_in_filter: element.get("required-in-filter") == Some("true")
                || lists("FilterRestrictions", "RequiredProperties"),
            restriction: self.restriction(set, element),
            upper_case: element.get("display-format") == Some("UpperCase") || self.is_tagged(property, "IsUpperCase"),
            unit: said("unit", &["ISOCurrency", "Unit"]),
            text: said("text", &["Text"]),
            semantics: said("semantics", &[]),
            measure: element.get("aggregation-role") == Some("measure"),
        };
        let computed = self.is_tagged(property, "Computed") || denies("creatable") && denies("updatable");
        let filled = computed || denies("creatable") || self.is_tagged(property, "ComputedDefaultValue");
        Some(ObjectColumn {
            not_null: is_key,
            default: element.get("DefaultValue").or(filled.then_some("computed")).map(str::to_owned),
            generated: computed && !is_key,
            label: said("label", &["Label"]),
            facts: facts::write(&facts),
            ..ObjectColumn::new(name, ty, self.native(element.get("Type")?))
        })
    }

    fn restriction(&self, set: &Part<'a>, property: &Element) -> Option<Restriction> {
        let records = items(self.field(set, "FilterRestrictions", "FilterExpressionRestrictions"));
        let own = records.iter().find(|record| field(record, "Property").and_then(value) == Some(property.called()));
        match property.get("filter-restriction").or_else(|| value(field(own?, "AllowedExpressions")?))? {
            "single-value" | "SingleValue" => Some(Restriction::SingleValue),
            "multi-value" | "MultiValue" => Some(Restriction::MultiValue),
            "interval" | "SingleRange" => Some(Restriction::Interval),
            "SearchExpression" => Some(Restriction::Search),
            _ => None,
        }
    }

    /// The name that says how a literal of this type is written.
    fn native(&self, name: &str) -> String {
        match self.find(name) {
            Some(ty) if ty.element.name == "TypeDefinition" => ty.element.get("UnderlyingType").unwrap_or(name).into(),
            Some(ty) => ty.path,
            None => name.to_owned(),
        }
    }

    fn value_type(&self, property: &Part<'a>, name: &str, depth: usize, room: &mut usize) -> Option<Type> {
        *room = room.saturating_sub(1);
        if depth > COMPLEX_DEPTH || *room == 0 {
            return Some(Type::Text);
        }
        if let Some(item) = item_of(name) {
            return Some(Type::List(Box::new(self.value_type(property, item, depth + 1, room)?)));
        }
        match self.find(name) {
            Some(ty) if ty.element.name == "ComplexType" => {
                let field = |part: &Part<'a>| {
                    let ty = self.value_type(part, part.element.get("Type")?, depth + 1, room)?;
                    Some(Column::new(part.element.called(), ty))
                };
                let fields: Vec<Column> = self.members(&ty, "Property").iter().filter_map(field).collect();
                Some(if fields.is_empty() { Type::Text } else { Type::Struct(fields) })
            }
            Some(ty) if ty.element.name == "TypeDefinition" => self.primitive(&ty, ty.element.get("UnderlyingType")?),
            _ => self.primitive(property, name),
        }
    }

    fn primitive(&self, property: &Part<'a>, name: &str) -> Option<Type> {
        let format = property.element.get("display-format");
        Some(match name {
            "Edm.Stream" => return None,
            "Edm.Boolean" => Type::Boolean,
            "Edm.Byte" | "Edm.SByte" | "Edm.Int16" => Type::SmallInt,
            "Edm.Int32" => Type::Int,
            "Edm.Int64" => Type::BigInt,
            "Edm.Decimal" => decimal(property.element),
            "Edm.Single" | "Edm.Float" => Type::Real,
            "Edm.Double" => Type::Double,
            "Edm.Binary" => Type::Binary,
            "Edm.Guid" => Type::Varchar(36),
            "Edm.Date" => Type::Date,
            "Edm.DateTime" if format == Some("Date") => Type::Date,
            "Edm.DateTime" => Type::Timestamp,
            "Edm.DateTimeOffset" => Type::TimestampTz,
            "Edm.Time" | "Edm.TimeOfDay" => Type::Time,
            "Edm.Duration" => Type::Interval,
            _ => match property.element.get("MaxLength").and_then(|length| length.parse().ok()) {
                None | Some(0) => Type::Text,
                Some(length) if format == Some("NonNegative") || self.is_tagged(property, "IsDigitSequence") => {
                    Type::Numc(length)
                }
                Some(length) => Type::Varchar(length),
            },
        })
    }
}

fn decimal(property: &Element) -> Type {
    let most = Type::MAX_PRECISION;
    let digits = |facet| property.get(facet)?.parse::<u32>().ok().map(|digits| digits.min(most.into()) as u8);
    match (digits("Precision").filter(|precision| *precision > 0), digits("Scale")) {
        (Some(precision), Some(scale)) => Type::Decimal { precision: precision.max(scale), scale },
        (Some(precision), None) if property.get("Scale").is_none() => Type::Decimal { precision, scale: 0 },
        // With a variable scale, all digits may lie on either side of the point.
        (Some(precision), None) => Type::Decimal { precision: most.min(2 * precision), scale: precision.min(most / 2) },
        (None, Some(scale)) => Type::Decimal { precision: scale.max(38), scale },
        (None, None) => OPEN_DECIMAL,
    }
}
