# Turns the --help of a program, followed by that of each of its commands, into man(7) markup.
BEGIN { RS = ""; FS = "\n" }

function escaped(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    gsub(/`/, "\\(ga", text)
    return "\\&" text
}

# A command's parts all go in one section.
function heading(title) {
    print (helps == 1 ? ".SH " toupper(title) : ".SS " title)
}

function verbatim(first, margin,    i) {
    print ".nf"
    for (i = first; i <= NF; i++) print escaped(substr($i, margin + 1))
    print ".fi"
}

# Rows of a term and its meaning, two or more spaces apart.
function table(    i, row) {
    for (i = 2; i <= NF; i++) {
        row = $i
        sub(/^ +/, "", row)
        if (match(row, /  +/)) {
            print ".TP\n\\fB" escaped(substr(row, 1, RSTART - 1)) "\\fR"
            row = substr(row, RSTART + RLENGTH)
        }
        print escaped(row)
    }
}

function open_page(synopsis,    summary) {
    summary = $0
    gsub(/\n/, " ", summary)
    sub(/[.:]( .*)?$/, "", summary)
    print ".TH " toupper(name) " 1 \"\" \"cairn " version "\"\n.nh\n.ad l"
    print ".SH NAME\n" name " \\- " tolower(substr(summary, 1, 1)) substr(summary, 2)
    $0 = synopsis
    heading("Synopsis")
    verbatim(1, length("Usage: "))
    heading("Description")
}

/^Usage: / && ++helps == 1 {
    synopsis = $0
    getline
    description = $0
    open_page(synopsis)
    $0 = description
}
/^Usage: / {
    split($1, words, " ")
    print ".SH " toupper(words[3])
    verbatim(1, length("Usage: "))
    next
}
/^Exit status: / { exit_status = substr($0, length("Exit status: ") + 1); next }
$1 == "Examples:" { heading("Examples"); verbatim(2, 2); next }
$1 ~ /^[A-Z][a-z]*:$/ { heading(substr($1, 1, length($1) - 1)); table(); next }
/(^|\n) / { print ".PP"; verbatim(1, 0); next }
{
    print ".PP"
    for (line = 1; line <= NF; line++) print escaped($line)
}

END {
    print ".SH EXIT STATUS\n" escaped(exit_status)
    print ".SH SEE ALSO\nThe manual, in share/doc/cairn under the prefix of the installation."
}
