//! A table in the shapes of Glue's GetTable and GetPartitions.

use serde_json::{Value, json};

use crate::catalog::{CatalogColumn, CatalogTable, PARQUET_INPUT_FORMAT, PARQUET_OUTPUT_FORMAT, PARQUET_SERDE};
use crate::{Lake, Result};

impl Lake {
    /// `{"Table": ..., "Partitions": [...]}`.
    pub fn describe(&self, name: &str) -> Result<Value> {
        let table = self.catalog.table(name)?.ok_or_else(|| self.no_such_table(name))?;
        let mut partitions =
            if table.partition_keys.is_empty() { Vec::new() } else { self.catalog.partitions(name)? };
        partitions.sort_by(|a, b| a.values.cmp(&b.values));
        let database = self.catalog.database().unwrap_or("default");
        let partitions = partitions.iter().map(|partition| {
            json!({
                "Values": partition.values,
                "DatabaseName": database,
                "TableName": table.name,
                "StorageDescriptor": descriptor(&table, &partition.columns, &partition.location),
            })
        });
        Ok(json!({
            "Table": {
                "Name": table.name,
                "DatabaseName": database,
                "TableType": "EXTERNAL_TABLE",
                "VersionId": table.version,
                "Parameters": table.parameters,
                "PartitionKeys": table.partition_keys,
                "StorageDescriptor": descriptor(&table, &table.columns, &table.location),
            },
            "Partitions": partitions.collect::<Vec<_>>(),
        }))
    }
}

fn descriptor(table: &CatalogTable, columns: &[CatalogColumn], location: &str) -> Value {
    let mut descriptor =
        json!({"Columns": columns, "Location": location, "SerdeInfo": {"SerializationLibrary": table.serde}});
    if table.serde == PARQUET_SERDE {
        descriptor["InputFormat"] = PARQUET_INPUT_FORMAT.into();
        descriptor["OutputFormat"] = PARQUET_OUTPUT_FORMAT.into();
        descriptor["SerdeInfo"]["Parameters"] = json!({"serialization.format": "1"});
    }
    descriptor
}
