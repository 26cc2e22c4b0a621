// Includes all of reconq::kube except <reconq/kube/values.hpp>, which brings in nlohmann/json. It
// needs the target reconq::kube, and docs/kube.md is its manual.
#pragma once

#include <reconq/kube/client.hpp>
#include <reconq/kube/conventions.hpp>
#include <reconq/kube/error.hpp>
#include <reconq/kube/events.hpp>
#include <reconq/kube/json.hpp>
#include <reconq/kube/leader_election.hpp>
#include <reconq/kube/object.hpp>
#include <reconq/kube/shards.hpp>
#include <reconq/kube/source.hpp>
