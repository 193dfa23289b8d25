//! Between Glue's tables and partitions and the lake's.
//!
//! An update replaces a whole definition, so each one starts from what Glue holds and changes only the columns.

use aws_sdk_glue::error::BuildError;
use aws_sdk_glue::types::{Column, Partition, PartitionInput, SerDeInfo, StorageDescriptor, Table, TableInput};
use inlay_lake::catalog::{
    CatalogColumn, CatalogPartition, CatalogTable, PARQUET_INPUT_FORMAT, PARQUET_OUTPUT_FORMAT, PARQUET_SERDE,
};

pub(super) fn read_table(table: &Table) -> CatalogTable {
    let descriptor = table.storage_descriptor();
    let serde = descriptor.and_then(|descriptor| descriptor.serde_info()?.serialization_library());
    CatalogTable {
        name: table.name.clone(),
        location: read_location(descriptor),
        columns: read_columns(descriptor.map_or(&[], StorageDescriptor::columns)),
        partition_keys: read_columns(table.partition_keys()),
        parameters: table.parameters.clone().into_iter().flatten().collect(),
        serde: serde.unwrap_or_default().to_owned(),
        version: table.version_id.clone().unwrap_or_default(),
    }
}

pub(super) fn read_partition(partition: &Partition) -> CatalogPartition {
    let descriptor = partition.storage_descriptor();
    CatalogPartition {
        values: partition.values().to_vec(),
        location: read_location(descriptor),
        columns: read_columns(descriptor.map_or(&[], StorageDescriptor::columns)),
    }
}

fn read_location(descriptor: Option<&StorageDescriptor>) -> String {
    match descriptor.and_then(StorageDescriptor::location).unwrap_or_default() {
        location if location.is_empty() || location.ends_with('/') => location.to_owned(),
        location => format!("{location}/"),
    }
}

fn read_columns(columns: &[Column]) -> Vec<CatalogColumn> {
    (columns.iter())
        .map(|column| CatalogColumn { name: column.name.clone(), r#type: column.r#type.clone().unwrap_or_default() })
        .collect()
}

pub(super) fn new_table(table: &CatalogTable) -> Result<TableInput, BuildError> {
    let serde = SerDeInfo::builder().serialization_library(PARQUET_SERDE).parameters("serialization.format", "1");
    let descriptor = StorageDescriptor::builder()
        .set_columns(Some(write_columns(&table.columns, &[])?))
        .location(&table.location)
        .input_format(PARQUET_INPUT_FORMAT)
        .output_format(PARQUET_OUTPUT_FORMAT)
        .serde_info(serde.build())
        .number_of_buckets(-1);
    let input = TableInput::builder()
        .name(&table.name)
        .table_type("EXTERNAL_TABLE")
        .storage_descriptor(descriptor.build())
        // Athena needs the list even when it is empty.
        .set_partition_keys(Some(write_columns(&table.partition_keys, &[])?))
        .parameters("EXTERNAL", "TRUE")
        .parameters("classification", "parquet");
    table.parameters.iter().fold(input, |input, (key, value)| input.parameters(key, value)).build()
}

/// Names each field to keep, because Glue refuses the read-only ones and keeps adding more.
pub(super) fn table_with_columns(table: Table, columns: &[CatalogColumn]) -> Result<TableInput, BuildError> {
    TableInput::builder()
        .name(table.name)
        .set_description(table.description)
        .set_owner(table.owner)
        .set_last_access_time(table.last_access_time)
        .set_last_analyzed_time(table.last_analyzed_time)
        .retention(table.retention)
        .storage_descriptor(descriptor_with_columns(table.storage_descriptor, columns)?)
        .set_partition_keys(Some(table.partition_keys.unwrap_or_default()))
        .set_view_original_text(table.view_original_text)
        .set_view_expanded_text(table.view_expanded_text)
        .set_table_type(table.table_type)
        .set_parameters(table.parameters)
        .set_target_table(table.target_table)
        .set_federated_table(table.federated_table)
        .build()
}

/// A partition is read by its own descriptor, so it repeats the table's formats and SerDe.
pub(super) fn new_partition(table: &Table, partition: &CatalogPartition) -> Result<PartitionInput, BuildError> {
    let mut descriptor = descriptor_with_columns(table.storage_descriptor.clone(), &partition.columns)?;
    descriptor.location = Some(partition.location.clone());
    descriptor.additional_locations = None;
    Ok(PartitionInput::builder().set_values(Some(partition.values.clone())).storage_descriptor(descriptor).build())
}

pub(super) fn partition_with_columns(held: Partition, columns: &[CatalogColumn]) -> Result<PartitionInput, BuildError> {
    Ok(PartitionInput::builder()
        .set_values(held.values)
        .set_last_access_time(held.last_access_time)
        .set_last_analyzed_time(held.last_analyzed_time)
        .set_parameters(held.parameters)
        .storage_descriptor(descriptor_with_columns(held.storage_descriptor, columns)?)
        .build())
}

fn descriptor_with_columns(
    held: Option<StorageDescriptor>,
    columns: &[CatalogColumn],
) -> Result<StorageDescriptor, BuildError> {
    let mut descriptor = held.unwrap_or_else(|| StorageDescriptor::builder().build());
    descriptor.columns = Some(write_columns(columns, descriptor.columns())?);
    Ok(descriptor)
}

/// A column that is already `held` keeps its comment and parameters.
fn write_columns(columns: &[CatalogColumn], held: &[Column]) -> Result<Vec<Column>, BuildError> {
    let write = |(position, column): (usize, &CatalogColumn)| {
        let is_same = |held: &&Column| held.name.eq_ignore_ascii_case(&column.name);
        // Columns are only ever appended, so the search nearly always ends at the same position.
        let held = held.get(position).filter(is_same).or_else(|| held.iter().find(is_same));
        Column::builder()
            .name(&column.name)
            .r#type(&column.r#type)
            .set_comment(held.and_then(|held| held.comment.clone()))
            .set_parameters(held.and_then(|held| held.parameters.clone()))
            .build()
    };
    columns.iter().enumerate().map(write).collect()
}
