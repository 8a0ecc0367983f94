def test_a_table_of_totals_is_refused_with_a_way_on(table, refusal):
    text = "item,count\na,1\nb,40\n"
    assert "columns.count=none" in refusal(text)
    assert len(table(text, columns={"count": "none"}).item) == len(table(text.replace("40", "1")).item) == 2


def test_one_key_in_two_buckets_is_two_items(table):
    first, second, third = table("bucket,key\nlogs,a.txt\nimages,a.txt\nlogs,a.txt\n").item
    assert first == third != second
