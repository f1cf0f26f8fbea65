/* 128-bit hashes (XXH3), for keys and checksums. To hash several fields, lay them out with base/codec.h. */
#pragma once

#include "base/bytes.h"

/* In xxHash's canonical byte order, so it may be stored as it is. */
typedef struct digest {
    unsigned char bytes[16];
} digest;

typedef struct digest_text {
    char hex[33];
} digest_text;

digest digest_of(bytes data);
digest_text digest_format(digest value);

static inline bytes digest_bytes(const digest *value)
{
    return (bytes){(const char *)value->bytes, sizeof value->bytes};
}

static inline bool digest_equal(digest a, digest b)
{
    return bytes_equal(digest_bytes(&a), digest_bytes(&b));
}
