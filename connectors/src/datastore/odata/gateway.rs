//! The services that an SAP Gateway lists in its two catalogues.

use std::sync::Arc;

use serde_json::Value;

use super::facts::Version;
use super::paging::Query;
use super::service::Service;
use crate::Result;
use crate::datastore::Offered;
use crate::datastore::web::with_lacking;

const V2_CATALOGUE: &str = "/sap/opu/odata/IWFND/CATALOGSERVICE;v=2/ServiceCollection";
const V4_CATALOGUE: &str = "/sap/opu/odata4/iwfnd/config/default/iwfnd/catalog/0002/ServiceGroups";

/// A Gateway may have only one of them, or show this user only one. So each has its own outcome.
pub fn services(service: &Arc<Service>) -> Vec<Result<Vec<Offered>>> {
    let v2 = rows(service, Version::V2, V2_CATALOGUE, ("$format", "json"))
        .map(|rows| rows.iter().map(|row| offered(row, "TechnicalServiceName", "V2")).collect());
    let v4 = rows(service, Version::V4, V4_CATALOGUE, ("$expand", "DefaultSystem($expand=Services)")).map(|groups| {
        let rows = groups.iter().filter_map(|group| group["DefaultSystem"]["Services"].as_array()).flatten();
        rows.map(|row| offered(row, "ServiceId", "V4")).collect()
    });
    vec![v2, v4]
}

fn rows(service: &Arc<Service>, version: Version, path: &str, (option, value): (&str, &str)) -> Result<Vec<Value>> {
    let mut url = service.client.url().clone();
    url.set_path(path);
    let (url, shown) = (with_lacking(url, &[(option, value.to_owned())]), format!("{path} of {}", service.name).into());
    let mut rows = Vec::new();
    for page in (Query { service: service.clone(), version, shown, url, counts: false, order: None }).pages() {
        let page = page?;
        let row = |start: &usize| serde_json::from_str::<Value>(&page.document.scanner(*start).said().ok()??).ok();
        rows.extend(page.rows.iter().filter_map(row));
    }
    Ok(rows)
}

fn offered(row: &Value, name: &str, version: &'static str) -> Offered {
    let text = |name: &str| row[name].as_str().unwrap_or_default().to_owned();
    Offered { name: text(name), version, description: text("Description"), url: text("ServiceUrl") }
}
