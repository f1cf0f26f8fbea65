#include "store/seal.h"

#include "base/digest.h"
#include <endian.h>

typedef struct frame {
    char magic[8];
    uint32_t version, zero;
    digest checksum;
} frame;
_Static_assert(sizeof(frame) == SEAL_BYTES, "the frame is stored as it is");

void seal_begin(builder *out)
{
    builder_add(out, &(frame){0}, sizeof(frame));
}

kiln_status seal_finish(bytes *file, builder *out, seal seal)
{
    TRY(builder_finish(out, file));
    frame frame = {.version = htole32(seal.version),
                   .checksum = digest_of((bytes){file->data + SEAL_BYTES, file->size - SEAL_BYTES})};
    memcpy(frame.magic, seal.magic, sizeof frame.magic);
    memcpy(out->data, &frame, sizeof frame);
    return KILN_OK;
}

seal_state seal_open(reader *body, uint32_t *version, bytes file, seal seal)
{
    frame frame;
    *body = (reader){.rest = file};
    get_raw(body, &frame, sizeof frame);
    *version = le32toh(frame.version);
    if (file.size < sizeof frame.magic || memcmp(file.data, seal.magic, sizeof frame.magic) != 0)
        return SEAL_FOREIGN;
    if (body->failed)
        return SEAL_DAMAGED;
    if (*version != seal.version)
        return SEAL_OTHER_VERSION;
    return frame.zero == 0 && digest_equal(frame.checksum, digest_of(body->rest)) ? SEAL_SOUND : SEAL_DAMAGED;
}
