#!/usr/bin/env python3
"""check_bank.py FOLDER ACKNOWLEDGED: says what a power cut has done to bank.py's database."""
import collections
import sqlite3
import sys

try:
    db = sqlite3.connect(f"{sys.argv[1]}/bank.db")
    [soundness] = db.execute("PRAGMA integrity_check(1)").fetchone()
    has_tables = db.execute("SELECT 1 FROM sqlite_schema").fetchone()
    transfers = db.execute("SELECT * FROM transfers").fetchall() if has_tables else []
    accounts = db.execute("SELECT * FROM accounts").fetchall() if has_tables else []
except sqlite3.DatabaseError as error:
    sys.exit(f"unreadable {error}")
if soundness != "ok":
    sys.exit(f"wrong {soundness}")

differences = collections.Counter(dict(accounts))
for _, payer, payee, amount in transfers:
    differences.update({payer: amount, payee: -amount})
for account, difference in differences.items():
    if difference:
        print(f"half account {account} is {difference} away from the sum of its transfers")

names = {transfer[0] for transfer in transfers}
with open(sys.argv[2]) as acknowledged:
    for number, line in enumerate(acknowledged, 1):
        if line.strip() not in names:
            print("lost", number)
