#pragma once

#include <reconq/backoff.hpp>
#include <reconq/claim.hpp>
#include <reconq/context.hpp>
#include <reconq/controller.hpp>
#include <reconq/controller_options.hpp>
#include <reconq/duration.hpp>
#include <reconq/manual_clock.hpp>
#include <reconq/queue.hpp>
#include <reconq/queue_options.hpp>
#include <reconq/result.hpp>
#include <reconq/stats.hpp>
