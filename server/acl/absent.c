#include "server/acl/absent.h"

#include "base/words.h"

static const char names[] =
    "arcount ardel ardelrange arget argetrange argrep arinfo arinsert arlastitems arlen armget "
    "armset arnext arop arring arscan arseek arset "
    "cluster|addslots cluster|addslotsrange cluster|bumpepoch cluster|count-failure-reports "
    "cluster|countkeysinslot cluster|delslots cluster|delslotsrange cluster|failover "
    "cluster|flushslots cluster|forget cluster|getkeysinslot cluster|help cluster|info "
    "cluster|keyslot cluster|links cluster|meet cluster|migration cluster|myid cluster|myshardid "
    "cluster|nodes cluster|replicas cluster|replicate cluster|reset cluster|saveconfig "
    "cluster|set-config-epoch cluster|setslot cluster|shards cluster|slaves cluster|slot-stats "
    "cluster|slots cluster|syncslots "
    "script|debug trimslots "
    "vadd vcard vdim vemb vgetattr vinfo vismember vlinks vrandmember vrange vrem vsetattr vsim";

static bool equal_in_any_case(struct slice name, struct slice lower) {
    for (size_t i = 0; i < name.size && name.size == lower.size; i++)
        if (ascii_lower(name.data[i]) != lower.data[i]) return false;
    return name.size == lower.size;
}

bool command_is_absent(struct slice name) {
    struct slice rest = slice_of(names);
    for (struct slice known; (known = words_take_plain(&rest)).size;)
        if (equal_in_any_case(name, known)) return true;
    return false;
}
