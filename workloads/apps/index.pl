# Usage: index.pl SEED. Indexes generated chapters one by one, and prints a checksum of each index.
use strict;

srand shift;
my @syllables = map { my $start = $_; map { $start . $_ } qw(a e i o u an er) } qw(b d k l m r s t);
my @words = map { join '', map { $syllables[rand @syllables] } 0 .. rand 4 } 1 .. 3000;

for my $chapter (1 .. 8) {
    my @lines = map { join ' ', map { $words[@words * rand() ** 3] } 0 .. 4 + rand 10 } 1 .. 900;
    my (%places, %follows);
    for my $number (0 .. $#lines) {
        my @line = $lines[$number] =~ /(\w+)/g;
        push @{ $places{$_} }, "$chapter:$number" for @line;
        $follows{ $line[$_ - 1] }{ $line[$_] }++ for 1 .. $#line;
    }
    my $index = '';
    for my $word (sort keys %places) {
        my @next = sort keys %{ $follows{$word} || {} };
        $index .= ucfirst($word) . ": @{ $places{$word} }; before @next\n";
    }
    print length($index), ' ', unpack('%32C*', $index), "\n";
}
