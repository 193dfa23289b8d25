//! GetJob, for `inlay import`.

use std::sync::{Arc, Mutex};

use aws_sdk_glue::Client;
use aws_sdk_glue::config::interceptors::AfterDeserializationInterceptorContextRef;
use aws_sdk_glue::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_glue::error::BoxError;
use inlay_lake::{Error, Result};

use super::call;
use crate::sdk;

/// GetJob's reply as Glue sent it. The SDK's own types would drop the nodes and settings that are newer than they are.
pub fn glue_job(name: &str) -> Result<String> {
    let (action, reply) = (format!("read Glue job {name}"), LastReply::default());
    let request = Client::new(&sdk::CONFIG).get_job().job_name(name);
    call(&action, || request.clone().customize().interceptor(reply.clone()).send())?;
    let text = reply.0.lock().ok().and_then(|mut text| text.take());
    text.ok_or_else(|| Error::Transient(format!("could not {action}: the reply has no body")))
}

#[derive(Debug, Clone, Default)]
struct LastReply(Arc<Mutex<Option<String>>>);

impl Intercept for LastReply {
    fn name(&self) -> &'static str {
        "LastReply"
    }

    fn read_after_deserialization(
        &self,
        context: &AfterDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if let Ok(mut text) = self.0.lock() {
            *text = context.response().body().bytes().map(|body| String::from_utf8_lossy(body).into_owned());
        }
        Ok(())
    }
}
