/* libfuse, at the version of its interface that this folder is written for. */
#pragma once

#define FUSE_USE_VERSION 35
#include <fuse3/fuse_lowlevel.h>
