#include "base/digest.h"

#include <xxhash.h>

digest digest_of(bytes data)
{
    XXH128_canonical_t canonical;
    XXH128_canonicalFromHash(&canonical, XXH3_128bits(data.data, data.size));
    digest result;
    memcpy(result.bytes, canonical.digest, sizeof result.bytes);
    return result;
}

digest_text digest_format(digest value)
{
    digest_text text = {0};
    for (size_t i = 0; i < sizeof value.bytes; i++) {
        text.hex[2 * i] = "0123456789abcdef"[value.bytes[i] >> 4];
        text.hex[2 * i + 1] = "0123456789abcdef"[value.bytes[i] & 15];
    }
    return text;
}
