//! Guards for the requests that list, create, change and delete topics, and for settings.

use kafka_protocol::messages::create_partitions_response::CreatePartitionsTopicResult;
use kafka_protocol::messages::create_topics_request::CreatableTopic;
use kafka_protocol::messages::create_topics_response::CreatableTopicResult;
use kafka_protocol::messages::delete_topics_request::DeleteTopicState;
use kafka_protocol::messages::delete_topics_response::DeletableTopicResult;
use kafka_protocol::messages::describe_configs_response::DescribeConfigsResult;
use kafka_protocol::messages::describe_topic_partitions_request::TopicRequest;
use kafka_protocol::messages::describe_topic_partitions_response::DescribeTopicPartitionsResponseTopic;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::*;
use tierlog_access::acl::Operation::{self, *};
use tierlog_access::acl::Resource;
use tierlog_protocol::ErrorCode;

use super::{Guard, Verdict, Warden};
use crate::api::{configs, wire};

const ACCOUNT_KEY: &str = "billing.account";

impl Warden<'_> {
    /// Leave on the cluster counts for every topic.
    fn require_either(self, operation: Operation, topic: &str) -> Result<(), i16> {
        if self.allows(operation, Resource::CLUSTER) {
            Ok(())
        } else {
            self.require(operation, Resource::topic(topic))
        }
    }

    fn require_on_settings(self, operation: Operation, kind: i8, name: &str) -> Result<(), i16> {
        self.require(
            operation,
            match kind {
                configs::Resource::TOPIC => Resource::topic(name),
                configs::Resource::GROUP => Resource::group(name),
                _ => Resource::CLUSTER,
            },
        )
    }

    /// Otherwise a tenant could have another pay for its topic. `values` are all that a request gives.
    fn require_to_bill<'s>(
        self,
        topic: &str,
        mut values: impl Iterator<Item = Option<&'s str>>,
    ) -> Result<(), i16> {
        let now = self.call.catalog.image.topic(topic).and_then(|it| it.overrides.get(ACCOUNT_KEY));
        let is_unchanged = values.all(|value| value == now.map(String::as_str));
        if is_unchanged { Ok(()) } else { self.require(Alter, Resource::CLUSTER) }
    }
}

impl Guard for MetadataRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, MetadataResponse> {
        let creates =
            self.allow_auto_topic_creation && warden.call.broker.settings.auto_create_topics;
        let name =
            |topic: &MetadataRequestTopic| topic.name.clone().filter(|_| topic.topic_id.is_nil());
        let needs = |topic: &MetadataRequestTopic| {
            let given = name(topic);
            let Some(name) =
                given.as_ref().map(|it| it.as_str()).or(warden.name_of(topic.topic_id))
            else {
                return Ok(());
            };
            warden.require(Describe, Resource::topic(name))?;
            if creates && !warden.exists(name) {
                warden.require_either(Create, name)
            } else {
                Ok(())
            }
        };
        let mut none = Vec::new();
        let named = self.topics.as_mut().unwrap_or(&mut none);
        let answers = Warden::strip(named, needs, |topic, code| {
            MetadataResponseTopic::default()
                .with_error_code(code)
                .with_name(name(topic))
                .with_topic_id(topic.topic_id)
        });
        // In v0, a list with nothing left in it would ask for everything.
        let is_emptied = named.is_empty() && !answers.is_empty();
        self.allow_auto_topic_creation &=
            named.iter().filter_map(name).any(|it| !warden.exists(&it));

        Verdict::amend(move |response: &mut MetadataResponse| {
            response.topics.retain_mut(|topic| {
                let Some(name) = topic.name.as_ref().filter(|it| !it.is_empty()) else {
                    return true;
                };
                warden.narrow(&mut topic.topic_authorized_operations, Resource::topic(name));
                !is_emptied && warden.allows(Describe, Resource::topic(name))
            });
            response.topics.extend(answers);
            warden.narrow_on_cluster(&mut response.cluster_authorized_operations);
        })
    }
}

impl Guard for DescribeTopicPartitionsRequest {
    /// Topics are chosen before the page is, since its cursor names the next.
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, DescribeTopicPartitionsResponse> {
        let from = self.cursor.as_ref().map(|it| it.topic_name.clone());
        let names_cursor =
            |topics: &[TopicRequest]| topics.iter().any(|it| Some(&it.name) == from.as_ref());
        if self.topics.is_empty() {
            let all = warden
                .call
                .catalog
                .image
                .topics()
                .filter(|it| warden.allows(Describe, Resource::topic(&it.name)));
            self.topics.extend(
                all.map(|it| TopicRequest::default().with_name(wire::text(&it.name).into())),
            );
        } else if from.is_some() && !names_cursor(&self.topics) {
            // The handler refuses it, whatever the topics are.
            return Verdict::Admit;
        }
        self.topics.retain(|it| Some(&it.name) >= from.as_ref());
        let answers = Warden::strip(
            &mut self.topics,
            |it| warden.require(Describe, Resource::topic(&it.name)),
            |topic, code| {
                DescribeTopicPartitionsResponseTopic::default()
                    .with_name(Some(topic.name.clone()))
                    .with_error_code(code)
            },
        );
        if self.topics.is_empty() {
            return Verdict::Refuse(
                DescribeTopicPartitionsResponse::default().with_topics(answers),
            );
        }
        self.cursor.take_if(|_| !names_cursor(&self.topics));
        Verdict::amend(move |response: &mut DescribeTopicPartitionsResponse| {
            for topic in &mut response.topics {
                let name = topic.name.as_ref().map_or("", |it| it.as_str());
                warden.narrow(&mut topic.topic_authorized_operations, Resource::topic(name));
            }
            response.topics.extend(answers);
        })
    }
}

impl Guard for CreateTopicsRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, CreateTopicsResponse> {
        let needs = |topic: &CreatableTopic| {
            warden.require_either(Create, &topic.name)?;
            let owners = topic.configs.iter().filter(|it| it.name.as_str() == ACCOUNT_KEY);
            warden.require_to_bill("", owners.map(|it| it.value.as_deref()))
        };
        let answers = Warden::strip(&mut self.topics, needs, |topic, code| {
            CreatableTopicResult::default()
                .with_name(topic.name.clone())
                .with_error_code(code)
                .with_error_message(None)
        });
        Verdict::amend(move |response: &mut CreateTopicsResponse| {
            let hides = |it: &CreatableTopicResult| {
                it.error_code == 0 && !warden.allows(DescribeConfigs, Resource::topic(&it.name))
            };
            for topic in response.topics.iter_mut().filter(|it| hides(it)) {
                (topic.configs, topic.num_partitions, topic.replication_factor) =
                    (Some(Vec::new()), -1, -1);
                topic.topic_config_error_code = ErrorCode::TopicAuthorizationFailed.code();
            }
            response.topics.extend(answers);
        })
    }
}

impl Guard for CreatePartitionsRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, CreatePartitionsResponse> {
        let answers = Warden::strip(
            &mut self.topics,
            |it| warden.require(Alter, Resource::topic(&it.name)),
            |topic, code| {
                CreatePartitionsTopicResult::default()
                    .with_name(topic.name.clone())
                    .with_error_code(code)
            },
        );
        Verdict::adding(answers, |it| &mut it.results)
    }
}

impl Guard for DeleteTopicsRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, DeleteTopicsResponse> {
        let by_name =
            self.topic_names.drain(..).map(|it| DeleteTopicState::default().with_name(Some(it)));
        self.topics.extend(by_name);
        let is_visible = |name: &&str| warden.allows(Describe, Resource::topic(name));
        let needs = |topic: &DeleteTopicState| {
            let Some(name) =
                topic.name.as_ref().map(|it| it.as_str()).or(warden.name_of(topic.topic_id))
            else {
                return Ok(());
            };
            let is_missing = is_visible(&name) && !warden.exists(name);
            let missing =
                |code| if is_missing { ErrorCode::UnknownTopicOrPartition.code() } else { code };
            warden.require_either(Delete, name).map_err(missing)
        };
        let answers = Warden::strip(&mut self.topics, needs, |topic, code| {
            let known =
                warden.name_of(topic.topic_id).filter(is_visible).map(|it| wire::text(it).into());
            let answer = DeletableTopicResult::default().with_name(topic.name.clone().or(known));
            answer.with_topic_id(topic.topic_id).with_error_code(code)
        });
        Verdict::adding(answers, |it| &mut it.responses)
    }
}

impl Guard for DescribeConfigsRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, DescribeConfigsResponse> {
        let answers = Warden::strip(
            &mut self.resources,
            |it| warden.require_on_settings(DescribeConfigs, it.resource_type, &it.resource_name),
            |it, code| {
                let answer =
                    DescribeConfigsResult::default().with_error_code(code).with_error_message(None);
                answer
                    .with_resource_type(it.resource_type)
                    .with_resource_name(it.resource_name.clone())
            },
        );
        Verdict::adding(answers, |it| &mut it.results)
    }
}

impl Guard for AlterConfigsRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, AlterConfigsResponse> {
        use alter_configs_response::AlterConfigsResourceResponse as Answer;

        let needs = |it: &alter_configs_request::AlterConfigsResource| {
            warden.require_on_settings(AlterConfigs, it.resource_type, &it.resource_name)?;
            it.configs
                .iter()
                .try_for_each(|it| warden.require_to_direct_letters(&it.name, &it.value))?;
            // A setting that is left out is taken away.
            let owner = it
                .configs
                .iter()
                .find(|it| it.name.as_str() == ACCOUNT_KEY)
                .and_then(|it| it.value.as_deref());
            let owners = (it.resource_type == configs::Resource::TOPIC).then_some(owner);
            warden.require_to_bill(&it.resource_name, owners.into_iter())
        };
        let answers = Warden::strip(&mut self.resources, needs, |it, code| {
            let answer = Answer::default().with_error_code(code).with_error_message(None);
            answer.with_resource_type(it.resource_type).with_resource_name(it.resource_name.clone())
        });
        Verdict::adding(answers, |it| &mut it.responses)
    }
}

impl Guard for IncrementalAlterConfigsRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, IncrementalAlterConfigsResponse> {
        use incremental_alter_configs_response::AlterConfigsResourceResponse as Answer;

        let needs = |it: &incremental_alter_configs_request::AlterConfigsResource| {
            warden.require_on_settings(AlterConfigs, it.resource_type, &it.resource_name)?;
            it.configs
                .iter()
                .try_for_each(|it| warden.require_to_direct_letters(&it.name, &it.value))?;
            let owners = it.configs.iter().filter(|it| it.name.as_str() == ACCOUNT_KEY);
            let is_set = |operation| operation == crate::api::incremental_alter_configs::SET;
            warden.require_to_bill(
                &it.resource_name,
                owners.map(|it| it.value.as_deref().filter(|_| is_set(it.config_operation))),
            )
        };
        let answers = Warden::strip(&mut self.resources, needs, |it, code| {
            let answer = Answer::default().with_error_code(code).with_error_message(None);
            answer.with_resource_type(it.resource_type).with_resource_name(it.resource_name.clone())
        });
        Verdict::adding(answers, |it| &mut it.responses)
    }
}
