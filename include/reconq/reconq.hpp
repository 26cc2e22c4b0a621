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
#include <reconq/key_info.hpp>
#include <reconq/manual_clock.hpp>
#include <reconq/queue.hpp>
#include <reconq/queue_options.hpp>
#include <reconq/result.hpp>
#include <reconq/stats.hpp>
