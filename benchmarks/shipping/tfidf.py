"""The preprocessor that a user would write for a column named `text`."""

from sklearn.feature_extraction.text import TfidfVectorizer

TERMS = 1000


class Words:
    def fit(self, table, labels=None):
        self.counter = TfidfVectorizer(max_features=TERMS, ngram_range=(1, 2), sublinear_tf=True)
        self.counter.fit(table["text"].fillna(""))
        return self

    def transform(self, table):
        import pandas

        values = self.counter.transform(table["text"].fillna("")).toarray()
        words = pandas.DataFrame(values, table.index).add_prefix("word ")
        return pandas.concat([table.drop(columns="text"), words], axis=1)
