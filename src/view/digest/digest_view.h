#pragma once

#include "view/digest/digest.h"

/* A view that only feeds a digest, which stays the caller's. */
struct view *digest_view_new(struct digest *digest);
