// Includes all of reconq except the metrics (<reconq/prometheus.hpp>) and Kubernetes support
// (<reconq/kube.hpp>). Each class also has its own header. Anything in reconq::detail may change.
// Start with docs/tutorial.md.
#pragma once

#include <reconq/add_options.hpp>
#include <reconq/async_run.hpp>
#include <reconq/backoff.hpp>
#include <reconq/barrier.hpp>
#include <reconq/claim.hpp>
#include <reconq/context.hpp>
#include <reconq/controller.hpp>
#include <reconq/controller_options.hpp>
#include <reconq/dispatcher.hpp>
#include <reconq/duration.hpp>
#include <reconq/enqueue.hpp>
#include <reconq/informer.hpp>
#include <reconq/key_info.hpp>
#include <reconq/latencies.hpp>
#include <reconq/log.hpp>
#include <reconq/manager.hpp>
#include <reconq/manual_clock.hpp>
#include <reconq/memory_source.hpp>
#include <reconq/queue.hpp>
#include <reconq/queue_options.hpp>
#include <reconq/result.hpp>
#include <reconq/signals.hpp>
#include <reconq/stats.hpp>
