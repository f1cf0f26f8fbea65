#include "store/entry.h"

static const char hex[] = "0123456789abcdef";

const seal entry_seal = {"KILNNTRY", ENTRY_VERSION};

kiln_status entry_encode(bytes *stored, arena *arena, const entry *entry)
{
    builder out = {.arena = arena};
    seal_begin(&out);
    put_u64(&out, entry->key.group);
    builder_add(&out, &entry->key.digest, sizeof(digest));
    put_bytes(&out, entry->payload);
    put_bytes(&out, entry->label);
    return seal_finish(stored, &out, entry_seal);
}

bool entry_decode(entry *entry, bytes stored, entry_key key)
{
    reader in;
    uint32_t version;
    if (seal_open(&in, &version, stored, entry_seal) != SEAL_SOUND)
        return false;
    uint64_t group = get_u64(&in);
    entry->key.group = key.group;
    get_raw(&in, &entry->key.digest, sizeof(digest));
    entry->payload = get_bytes(&in);
    entry->label = get_bytes(&in);
    return !in.failed && in.rest.size == 0 && group == key.group && digest_equal(entry->key.digest, key.digest);
}

entry_name entry_name_format(entry_key key)
{
    entry_name name = {"00000000-00000000000000000000000000000000" ENTRY_ENDING};
    for (int i = 0; i < 8; i++)
        name.text[i] = hex[key.group >> (28 - 4 * i) & 15];
    memcpy(name.text + 9, digest_format(key.digest).hex, 32);
    return name;
}

static uint32_t hex_value(const char *text, int digits)
{
    uint32_t value = 0;
    for (int i = 0; i < digits; i++)
        value = value << 4 | (uint32_t)(text[i] <= '9' ? text[i] - '0' : text[i] - 'a' + 10);
    return value;
}

const char *entry_name_parse(entry_key *key, const char *name)
{
    if (strspn(name, hex) != 8 || name[8] != '-' || strspn(name + 9, hex) != 32 ||
        !string_starts(name + 41, ENTRY_ENDING))
        return NULL;
    key->group = hex_value(name, 8);
    for (size_t i = 0; i < sizeof key->digest.bytes; i++)
        key->digest.bytes[i] = (unsigned char)hex_value(name + 9 + 2 * i, 2);
    return name + sizeof(entry_name) - 1;
}
