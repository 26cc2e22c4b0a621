// All of reconq::kube. It needs the target of that name, and docs/kube.md is its manual.
#pragma once

#include <reconq/kube/client.hpp>
#include <reconq/kube/error.hpp>
#include <reconq/kube/json.hpp>
#include <reconq/kube/leader_election.hpp>
#include <reconq/kube/object.hpp>
#include <reconq/kube/shards.hpp>
#include <reconq/kube/source.hpp>
