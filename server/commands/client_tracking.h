/* The subcommands of CLIENT for client-side caching. Their rows are in client.c. */
#pragma once

#include "engine/call/call.h"

enum status cmd_client_tracking(struct call *call);
enum status cmd_client_caching(struct call *call);
enum status cmd_client_getredir(struct call *call);
enum status cmd_client_trackinginfo(struct call *call);
