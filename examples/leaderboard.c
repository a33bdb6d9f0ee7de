/* Keeps scores in a folder, across runs.
 *
 *     cc leaderboard.c $(pkg-config --cflags --libs cairn) -o leaderboard
 *     ./leaderboard scores ada 30 */
#include <cairn.h>
#include <stdio.h>
#include <string.h>

static struct cairn_bytes text(const char *string) {
    return (struct cairn_bytes){string, strlen(string)};
}

/* Both writes survive a crash, or neither does. */
static enum cairn_status record_game(struct cairn *db, const char *player, const char *points,
                                     struct cairn_error *err) {
    struct cairn_bytes score[] = {text("ZINCRBY"), text("scores"), text(points), text(player)};
    struct cairn_bytes count[] = {text("INCR"), text("games")};
    struct cairn_command batch[] = {{score, 4}, {count, 2}};
    const struct cairn_reply *replies;
    enum cairn_status status = cairn_batch(db, batch, 2, &replies, err);
    if (status != CAIRN_OK) return status;
    if (replies->items[0].type == CAIRN_ERROR) printf("no score: %s\n", replies->items[0].text);
    printf("games played: %lld\n", (long long)replies->items[1].integer);
    return CAIRN_OK;
}

static enum cairn_status print_best(struct cairn *db, struct cairn_error *err) {
    const struct cairn_reply *best;
    enum cairn_status status =
        cairn_call(db, &best, err, "ZRANGE", "scores", "0", "9", "REV", "WITHSCORES", NULL);
    for (size_t i = 0; status == CAIRN_OK && i < best->count; i++)
        printf("%s %g\n", best->items[i].items[0].text, best->items[i].items[1].real);
    return status;
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fprintf(stderr, "usage: %s FOLDER PLAYER POINTS\n", argv[0]);
        return 2;
    }
    struct cairn *db;
    struct cairn_error err;
    enum cairn_status status = cairn_open(argv[1], NULL, &db, &err);
    if (status == CAIRN_OK) status = record_game(db, argv[2], argv[3], &err);
    if (status == CAIRN_OK) status = print_best(db, &err);
    if (status != CAIRN_OK) fprintf(stderr, "%s\n", err.message);
    if (cairn_close(db, &err) != CAIRN_OK) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    return status != CAIRN_OK;
}
