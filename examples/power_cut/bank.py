#!/usr/bin/env python3
"""bank.py FOLDER [SYNCHRONOUS]: moves money between accounts in SQLite, for ever.

It prints each transfer's name once that is committed. To test it, with check_bank.py:

    cairn-crashtest power --check ./check_bank.py -- ./bank.py {dir}           # passes
    cairn-crashtest power --check ./check_bank.py -- ./bank.py {dir} NORMAL    # loses writes
"""
import os
import random
import sqlite3
import sys

db = sqlite3.connect(f"{sys.argv[1]}/bank.db")
db.executescript(f"""
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = {sys.argv[2] if len(sys.argv) > 2 else "FULL"};
    BEGIN;
    CREATE TABLE IF NOT EXISTS transfers (name PRIMARY KEY, payer, payee, amount);
    CREATE TABLE IF NOT EXISTS accounts (number PRIMARY KEY, balance);
    COMMIT;
""")
ADD = "INSERT INTO accounts VALUES (?1, ?2) ON CONFLICT DO UPDATE SET balance = balance + ?2"

while True:
    name, amount = os.urandom(8).hex(), random.randint(1, 100)
    payer, payee = random.sample(range(20), 2)
    with db:
        db.execute("INSERT INTO transfers VALUES (?, ?, ?, ?)", (name, payer, payee, amount))
        db.executemany(ADD, [(payer, -amount), (payee, amount)])
    print(name, flush=True)
