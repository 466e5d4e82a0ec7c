// What a run of load came to, as JSON and as a table.
#pragma once

#include <nlohmann/json.hpp>

#include "client/load/driver.h"

namespace headrace::load {

nlohmann::ordered_json Summarise(const Load& load, Tally tally);

void PrintHeading();
void PrintRow(const nlohmann::ordered_json& summary);

}  // namespace headrace::load
