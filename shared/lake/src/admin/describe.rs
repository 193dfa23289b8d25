//! A table in the shapes of Glue's GetTable and GetPartitions.

use serde_json::{Value, json};

use crate::catalog::{CatalogColumn, CatalogPartition, CatalogTable, Storage};
use crate::iceberg::Table;
use crate::{Lake, Result};

impl Lake {
    /// `{"Table": ..., "Partitions": [...]}`, and `"Iceberg"` for such a table.
    pub fn describe(&self, name: &str) -> Result<Value> {
        let table = self.existing_entry(name)?;
        let database = self.catalog.database().unwrap_or("default");
        let mut described = json!({
            "Table": {
                "Name": table.name,
                "DatabaseName": database,
                "TableType": "EXTERNAL_TABLE",
                "VersionId": table.version,
                "Parameters": table.parameters,
                "PartitionKeys": table.partition_keys,
                "StorageDescriptor": descriptor(&table.storage, &table.columns, &table.location),
            },
            "Partitions": self.describe_partitions(&table, &self.partitions_of(&table)?),
        });
        // The catalog's entry says little of an Iceberg table. One whose metadata can't be read is still listed.
        if let Ok(table) = Table::load(self, table) {
            let rules = self.find_record(name)?.and_then(|record| record.iceberg).unwrap_or_default();
            described["Iceberg"] = json!({
                "PartitionBy": table.keys().unwrap_or_default(),
                "UpsertKey": rules.key,
                "Snapshots": table.metadata.snapshots().len(),
                "DataFiles": table.total("total-data-files"),
            });
        }
        Ok(described)
    }

    pub fn describe_partitions(&self, table: &CatalogTable, partitions: &[CatalogPartition]) -> Vec<Value> {
        let describe = |partition: &CatalogPartition| {
            json!({
                "Values": partition.values,
                "DatabaseName": self.catalog.database().unwrap_or("default"),
                "TableName": table.name,
                "StorageDescriptor": descriptor(&partition.storage, &partition.columns, &partition.location),
            })
        };
        partitions.iter().map(describe).collect()
    }
}

fn descriptor(storage: &Storage, columns: &[CatalogColumn], location: &str) -> Value {
    let mut descriptor = json!({"Columns": columns, "Location": location});
    if !storage.serde.is_empty() {
        descriptor["SerdeInfo"] =
            json!({"SerializationLibrary": storage.serde, "Parameters": storage.serde_parameters});
        descriptor["InputFormat"] = storage.input_format.as_str().into();
        descriptor["OutputFormat"] = storage.output_format.as_str().into();
    }
    descriptor
}
